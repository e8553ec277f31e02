//! Names that lead to another machine. The test runs in namespaces of its own, with a second network and a name server.

use std::net::{TcpStream, UdpSocket};
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::services::Service;
use crate::support::*;

const INSIDE: &str = "COUNTERSIGN_TEST_IN_NAMESPACES";
const NAME_SERVER: &str = "203.0.113.1";
const PUBLIC: [u8; 4] = [203, 0, 113, 2];
const SILENT: [u8; 4] = [203, 0, 113, 3];
const PRIVATE: [u8; 4] = [10, 9, 0, 2];

#[test]
fn a_name_is_looked_up_only_once_it_is_allowed_and_then_leads_to_its_host() {
    if std::env::var_os(INSIDE).is_none() {
        let ran = Command::new(tools::system("unshare"))
            .args(["--user", "--map-root-user", "--net", "--mount"])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(INSIDE, "1")
            .output()
            .unwrap();
        return assert_has!(String::from_utf8_lossy(&ran.stdout), "ok. 1 passed");
    }
    let ip = tools::system("ip").display().to_string();
    assert!(Command::new(&ip).args(["link", "set", "lo", "up"]).status().unwrap().success());
    let network = world_with("hello", "hello from afar");
    let mut server = network.command("unshare");
    server.args([
        "--net",
        "sh",
        "-c",
        "echo $$ > pid; exec python3 -m http.server 80 2> /dev/null",
    ]);
    let _server =
        Service::start(&mut server, || network.exists("pid") && !network.read("pid").is_empty());
    // With a neighbour's entry, nothing ever tells that this address does not answer.
    let silent = std::net::Ipv4Addr::from(SILENT);
    network.shell(&format!(
        "far() {{ nsenter -t $(cat pid) -n {ip} \"$@\"; }}; {ip} link add near type veth peer name far netns $(cat pid)
         for it in 203.0.113 10.9.0; do {ip} address add $it.1/24 dev near; far address add $it.2/24 dev far; done
         {ip} link set near up; far link set far up
         {ip} neighbour add {silent} lladdr 02:00:00:00:00:03 dev near
         echo 'nameserver {NAME_SERVER}' > resolv.conf; mount --bind resolv.conf /etc/resolv.conf"
    ));
    let looked_up = serve_names();
    eventually("the other host", || {
        TcpStream::connect((std::net::Ipv4Addr::from(PUBLIC), 80)).is_ok()
    });

    for sandbox in [Sandbox::Best, Sandbox::Landlock] {
        looked_up.lock().unwrap().clear();
        let mut world = machine(false, sandbox);
        world.set_env("GOPROXY", "http://private.example");
        // Python's socket blocks as it connects, and curl's does not.
        let get = match sandbox {
            Sandbox::Landlock => {
                r#"python3 -c "import urllib.request as r; print(r.urlopen('http://$1/hello').read().decode(), end='')""#
            }
            _ => r#"curl -sS "http://$1/hello""#,
        };
        world.write_program("get", get);
        world.write_program(world.bin.join("go"), "./get private.example");
        cli(&world, &["rules", "allow", "command", "./get"]);
        let mut editor = world.editor();

        editor.asks_and_is_rejected("tool", bash("./get thief.example"));
        for host in ["public.example", "several.example", "203.0.113.2"] {
            let pending = editor.asks("tool", bash(&format!("./get {host}")));
            assert_has!(editor.hover(&pending), format!("wants to reach {host}:80"));
            assert!(!looked_up.lock().unwrap().contains(host));
            editor.approve(&pending);
            editor.finish_turn();
            assert_eq!(last_result(&world).text, "hello from afar");
        }
        assert_has!(looked_up.lock().unwrap(), "public.example");
        assert_lacks!(looked_up.lock().unwrap(), "thief");

        let command = editor.asks("command", bash("go mod download"));
        editor.approve(&command);
        editor.finish_turn();
        assert_eq!(last_result(&world).text, "hello from afar");
        let command = editor.asks("command", bash("curl -sS http://private.example/hello"));
        editor.approve(&command);
        let question = editor.pending("tool");
        assert_has!(editor.hover(&question), "reach 10.9.0.2:80", "your own machine or network");
        editor.decide(&question, REJECT);
        editor.finish_turn();

        // Another network has another name server, and search domains that a name must not pick up.
        let other =
            "nameserver 127.0.0.99\nnameserver 10.9.0.53\nsearch a.corp b.corp\noptions ndots:5\n";
        let usual = network.read("resolv.conf");
        network.write("resolv.conf", other);
        for host in ["wiki", "other.example"] {
            let asked = editor.asks_and_is_rejected("tool", bash(&format!("./get {host}")));
            assert_has!(asked, format!("wants to reach {host}:80"));
        }
        network.write("resolv.conf", usual);
    }
}

/// Gives every name an IPv4 address, or two. Returns the queries so far, with dots between their labels.
fn serve_names() -> Arc<Mutex<String>> {
    let (server, looked_up) =
        (UdpSocket::bind((NAME_SERVER, 53)).unwrap(), Arc::<Mutex<String>>::default());
    let noted = looked_up.clone();
    std::thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, asker)) = server.recv_from(&mut query) {
            let (head, question) = query[..length].split_at(12);
            let name: String = question
                .iter()
                .map(|it| if it.is_ascii_alphanumeric() { char::from(*it) } else { '.' })
                .collect();
            *noted.lock().unwrap() += &name;
            let addresses: &[[u8; 4]] = match () {
                () if !question.ends_with(&[0, 1, 0, 1]) => &[],
                () if name.contains("private") => &[PRIVATE],
                () if name.contains("several") => &[SILENT, PUBLIC],
                () => &[PUBLIC],
            };
            let answers = addresses
                .iter()
                .map(|it| [&[0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4][..], it].concat());
            let counts = [0x81, 0x80, 0, 1, 0, addresses.len() as u8, 0, 0, 0, 0];
            server
                .send_to(
                    &[&head[..2], &counts, question, &Vec::from_iter(answers).concat()].concat(),
                    asker,
                )
                .unwrap();
        }
    });
    looked_up
}
