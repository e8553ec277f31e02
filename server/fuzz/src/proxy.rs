//! A command's request to the user's proxy.

use countersign_host::network::proxy::parse;

/// What is sent on must be one whole request, for the host that was asked about.
pub fn run(head: &[u8]) {
    let Ok(request) = parse(head) else { return };
    let ends = request.head.windows(4).filter(|it| it == b"\r\n\r\n").count();
    assert!(ends == 1 && request.head.ends_with(b"\r\n\r\n"));
    // It may have too many headers now.
    if let Ok(again) = parse(&request.head) {
        assert_eq!((again.to, again.body), (request.to, request.body));
    }
}
