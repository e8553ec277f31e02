//! What the network's gate costs a download, and a connection.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use countersign_tests::model::bash;
use countersign_tests::{Client, World};
use serde_json::json;

use crate::report::{Row, ms, times};
use crate::samples::Samples;

const RUNS: usize = 9;
const DOWNLOAD_MIB: usize = 2048;
const CONNECTIONS: usize = 2000;

pub fn measure() -> Vec<Row> {
    let server = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = server.local_addr().expect("it is bound");
    std::thread::spawn(move || server.incoming().flatten().for_each(|client| drop(serve(&client))));
    let download = format!("curl -sS -o /dev/null -w '%{{time_total}}' http://{address}/large");
    let connections = format!(
        "python3 -c 'import socket, time; began = time.time(); [socket.create_connection((\"127.0.0.1\", {})).close() for _ in range({CONNECTIONS})]; print(time.time() - began)'",
        address.port()
    );

    let world = World::new();
    world.configure(&format!("sandbox_hosts = ['{address}']"));
    let (mut client, mut drafter) = (world.extension(), world.extension());
    let mut samples = <[Samples; 5]>::default();
    for _ in 0..RUNS {
        samples[0].push(milliseconds(&world.shell(&download)));
        samples[1].push(under_gate(&mut client, "confirm", &download));
        samples[2].push(under_gate(&mut drafter, "draft", &download));
        samples[3].push(milliseconds(&world.shell(&connections)));
        samples[4].push(under_gate(&mut client, "confirm", &connections));
    }
    let [direct, gated, drafted, bare_connections, gated_connections] =
        samples.map(|it| it.median());
    let speed = |time: f64| format!("{:.1} GiB/s", DOWNLOAD_MIB as f64 / 1.024 / time);
    vec![
        Row::new(
            "Time of a download over loopback, through the gate against direct",
            times(gated / direct),
        )
        .beside(format!("direct {}", speed(direct)))
        .at_most(1.25),
        Row::new("The same in a draft, where it is relayed", times(drafted / direct))
            .beside(speed(drafted)),
        Row::new(
            "Time added to a connection",
            ms((gated_connections - bare_connections) / CONNECTIONS as f64),
        ),
    ]
}

fn serve(mut client: &TcpStream) -> std::io::Result<()> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    if lines.take_while(|line| !line.is_empty()).count() == 0 {
        return Ok(());
    }
    write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", DOWNLOAD_MIB << 20)?;
    let chunk = vec![0; 1 << 20];
    (0..DOWNLOAD_MIB).try_for_each(|_| client.write_all(&chunk))
}

/// The command times itself.
fn under_gate(client: &mut Client, mode: &str, command: &str) -> f64 {
    client.world.model.script([bash(command)]);
    client.start_turn(json!({ "prompt": "Go.", "mode": mode }));
    client.approve_all();
    milliseconds(&client.world.model.tool_results().pop().expect("a result").text)
}

fn milliseconds(printed: &str) -> f64 {
    1000.0 * printed.trim().parse::<f64>().unwrap_or_else(|_| panic!("no time in {printed}"))
}
