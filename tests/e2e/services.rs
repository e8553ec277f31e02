//! Real servers that a test starts on loopback, as a user's own machine or network has them.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::support::*;

/// It ends when this is dropped.
pub struct Service(Child);

impl Service {
    /// Returns once `is_up` holds.
    pub fn start(command: &mut Command, is_up: impl FnMut() -> bool) -> Self {
        let service = Self(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap());
        eventually("a server to start", is_up);
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn listens(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

/// A bare repository behind a real `sshd`, which takes the key `~/.ssh/id_ed25519`.
pub struct SshRemote {
    pub url: String,
    pub repository: PathBuf,
    _server: Service,
}

impl SshRemote {
    /// `ssh` would read the account's own home and not `HOME`, so git is told to use the world's settings alone.
    pub fn start(world: &World) -> Self {
        let (folder, port) = (world.root.join("sshd"), free_port());
        let at = folder.display();
        world.write(
            folder.join("config"),
            format!("ListenAddress 127.0.0.1:{port}\nHostKey {at}/key\nAuthorizedKeysFile {at}/keys\nStrictModes no\nPidFile none\nLogLevel QUIET\nSetEnv PATH=/usr/bin:/bin\n"),
        );
        let home = world.home.display();
        world.write(
            world.home.join(".ssh/config"),
            format!("Host forge\nHostName localhost\nAddressFamily inet\nPort {port}\nUser git\nIdentityFile {home}/.ssh/id_ed25519\nUserKnownHostsFile {home}/.ssh/known_hosts\nBatchMode yes\n"),
        );
        world.shell(&format!(
            "for key in '{at}/key' ~/.ssh/id_ed25519; do ssh-keygen -q -t ed25519 -N '' -f \"$key\"; done
             cp ~/.ssh/id_ed25519.pub '{at}/keys'; echo \"[localhost]:{port} $(cat '{at}/key.pub')\" > ~/.ssh/known_hosts
             git init -q --bare -b main '{at}/app.git'; git config --global core.sshCommand 'ssh -F ~/.ssh/config'"
        ));
        let mut server = as_a_servers_user(world, &folder);
        server
            .arg(tools::pinned("openssh/bin/sshd"))
            .args(["-D", "-e", "-f"])
            .arg(folder.join("config"));
        let server = Service::start(&mut server, || listens(port));
        Self { url: "forge:app.git".into(), repository: folder.join("app.git"), _server: server }
    }
}

/// The start of a command line that runs as `git`, a user who exists only in a namespace, and whose home is `folder`.
pub fn as_a_servers_user(world: &World, folder: &Path) -> Command {
    world.write(folder.join("passwd"), format!("git:x:1000:1000::{}:/bin/sh\n", folder.display()));
    let mut command = world.command(tools::system("bwrap"));
    command.args([
        "--unshare-user",
        "--uid",
        "1000",
        "--gid",
        "1000",
        "--unshare-pid",
        "--die-with-parent",
    ]);
    command
        .args(["--dev-bind", "/", "/", "--ro-bind"])
        .arg(folder.join("passwd"))
        .arg("/etc/passwd");
    command
}

/// It listens on a port, and on a socket in `folder`. `psql` is put on the PATH, and the user is `git`.
pub struct Postgres {
    pub folder: PathBuf,
    pub port: String,
    _server: Service,
}

impl Postgres {
    pub fn start(world: &World) -> Self {
        let (folder, port) = (world.root.join("run/postgresql"), free_port().to_string());
        let program = |name: &str| tools::pinned(&format!("postgresql/bin/{name}"));
        let made = as_a_servers_user(world, &folder)
            .arg(program("initdb"))
            .args(["--no-sync", "-D"])
            .arg(folder.join("data"))
            .output()
            .unwrap();
        assert!(made.status.success(), "{made:?}");
        let mut server = as_a_servers_user(world, &folder);
        server
            .arg(program("postgres"))
            .args(["-h", "127.0.0.1", "-p", &port, "-c", "log_min_messages=panic", "-k"])
            .arg(&folder)
            .arg("-D")
            .arg(folder.join("data"));
        let is_ready = || {
            world
                .command(program("pg_isready"))
                .args(["-qh", "127.0.0.1", "-p", &port])
                .status()
                .unwrap()
                .success()
        };
        let _server = Service::start(&mut server, is_ready);
        std::os::unix::fs::symlink(program("psql"), world.bin.join("psql")).unwrap();

        Self { folder, port, _server }
    }
}

/// See `forge.py`.
pub struct Forge {
    pub port: u16,
    pub folder: PathBuf,
    _server: Service,
}

impl Forge {
    pub fn start(world: &World) -> Self {
        let (folder, port) = (world.root.join("forge"), free_port());
        world.write(folder.join("forge.py"), include_str!("forge.py"));
        world.write(folder.join("requests"), "");
        let mut server = world.command("python3");
        server.arg("forge.py").arg(port.to_string()).current_dir(&folder);
        Self { _server: Service::start(&mut server, || listens(port)), port, folder }
    }

    /// With a certificate for `localhost`, which the world's programs trust.
    pub fn with_tls(world: &mut World) -> Self {
        world.shell(
            "mkdir ../forge; cd ../forge; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem \
             -out certificate.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost",
        );
        for name in ["SSL_CERT_FILE", "GIT_SSL_CAINFO"] {
            world.set_env(name, world.root.join("forge/certificate.pem"));
        }
        Self::start(world)
    }

    pub fn requests(&self) -> String {
        std::fs::read_to_string(self.folder.join("requests")).unwrap()
    }
}
