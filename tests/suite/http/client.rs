//! How the client behaves: credentials, redirects, proxies, rate limits and TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{REMOTE, Saboteur, TOKEN, check_with, failure, spare_port};
use crate::support::{Project, repository};

/// Another origin, which must never be contacted.
struct Bystander(TcpListener);

impl Bystander {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn url(&self) -> String {
        format!("http://{}/", self.0.local_addr().unwrap())
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.0.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

#[test]
fn a_401_says_what_is_wanted_after_the_checks_that_need_no_token() {
    let server = Saboteur::start("oauth no-issuer");
    let checked = check_with(&[], &[&server.url]);
    let why = failure(&checked);
    assert!(
        why.contains("MCP_CHECK_TOKEN") && why.contains("scope=\"read\""),
        "{why}"
    );
    checked.only("auth/bad-metadata");
}

#[test]
fn a_refused_token_is_named_as_such_and_never_shown() {
    let server = Saboteur::start("oauth");
    let arguments = ["--bearer-env", "MINE", &server.url];
    let checked = check_with(&[("MINE", "stale-token")], &arguments);
    assert!(failure(&checked).contains("refuses the credentials"));
    assert!(!checked.report.to_string().contains("stale-token"));
}

#[test]
fn a_header_carries_the_token() {
    let server = Saboteur::start("oauth");
    let header = format!("Authorization: Bearer {TOKEN}");
    let checked = check_with(&[], &["--header", &header, &server.url]);
    checked.assert_clean();
    assert!(!checked.report.to_string().contains(TOKEN));
}

#[test]
fn a_redirect_is_followed_only_if_it_keeps_the_origin_and_the_message() {
    let moved = |server: &Saboteur| check_with(&[], &[&format!("{}/moved", server.origin())]);
    moved(&Saboteur::start("")).assert_clean();
    assert!(failure(&moved(&Saboteur::start("moves-with-302"))).contains("(302)"));
    assert!(failure(&moved(&Saboteur::pointing("", Some("/moved")))).contains("too many"));
    let bystander = Bystander::new();
    let checked = moved(&Saboteur::pointing("", Some(&bystander.url())));
    assert!(failure(&checked).contains("another origin"));
    bystander.assert_untouched();
}

#[test]
fn urls_from_the_server_are_not_followed_off_its_origin() {
    let bystander = Bystander::new();
    let check = |quirks| {
        let server = Saboteur::pointing(quirks, Some(&bystander.url()));
        check_with(&[("MCP_CHECK_TOKEN", TOKEN)], &[&server.url])
    };
    check("old").only("httpsse/bad-endpoint-event");
    assert!(
        check("oauth").server()["skipped"]
            .to_string()
            .contains("OAuth metadata")
    );
    bystander.assert_untouched();
}

#[test]
fn loopback_is_never_proxied() {
    let (server, proxy) = (Saboteur::start(""), Bystander::new());
    let variables = [("HTTP_PROXY", &*proxy.url()), ("ALL_PROXY", &*proxy.url())];
    check_with(&variables, &[&server.url]).assert_clean();
    proxy.assert_untouched();
}

#[test]
fn a_server_that_is_not_local_must_authenticate() {
    let check = |quirks, token: &[_]| {
        let proxy = Saboteur::start(quirks);
        check_with(
            &[&[("HTTP_PROXY", proxy.origin())], token].concat(),
            &[REMOTE],
        )
    };
    check("writer", &[]).only("http/no-authentication");
    let public = check("any-origin", &[]);
    public.assert_clean();
    assert_eq!(public.finding("http/no-authentication")["severity"], "note");
    assert_eq!(
        public.finding("http/foreign-origin-accepted")["severity"],
        "note"
    );
    check("writer oauth", &[("MCP_CHECK_TOKEN", TOKEN)]).assert_clean();
}

#[test]
fn a_host_that_is_not_local_gets_few_requests_at_once() {
    let (proxy, project) = (Saboteur::start("modern slow"), Project::new());
    let calls = ["{call: echo}"; 12].join(", ");
    let scenario = project.write(
        "burst.yaml",
        format!("name: burst\nsteps: [{{parallel: [{calls}]}}]\n"),
    );
    let arguments = [
        "--scenarios",
        scenario.to_str().unwrap(),
        "--skip",
        "echo",
        REMOTE,
    ];
    let checked = check_with(&[("HTTP_PROXY", proxy.origin())], &arguments);
    checked.assert_clean();
    assert_eq!(checked.server()["scenarios"][0]["passed"], true);
}

#[test]
fn retry_after_is_honoured_up_to_a_limit() {
    let server = Saboteur::start("modern throttles-once");
    let checked = check_with(&[], &["--timeout", "3s", &server.url]);
    checked.assert_clean();
    assert!(checked.server()["stats"]["milliseconds"].as_u64() >= Some(3000));
    let server = Saboteur::start("throttles-for-an-hour");
    assert!(failure(&check_with(&[], &[&server.url])).contains("3600 s"));
}

#[test]
fn a_wrong_url_is_not_the_fault_of_a_server() {
    let server = Saboteur::start("");
    let checked = check_with(&[], &[server.origin()]);
    assert!(failure(&checked).contains("404") && checked.findings().is_empty());
    let checked = check_with(&[], &[&format!("http://127.0.0.1:{}/mcp", spare_port())]);
    assert!(failure(&checked).contains("cannot connect") && checked.findings().is_empty());
}

#[test]
fn tls_trusts_only_known_issuers() {
    let server = Saboteur::start("json");
    let url = behind_tls(&server);
    assert!(failure(&check_with(&[], &[&url])).contains("--ca-cert"));
    let issuer = repository().join("tests/suite/http/tls/issuer.pem");
    check_with(&[], &["--ca-cert", issuer.to_str().unwrap(), &url]).assert_clean();
}

/// Serves `server` over TLS, and gives the URL.
fn behind_tls(server: &Saboteur) -> String {
    // The certificate is for the Ed25519 key whose seed is all zeros, written here as PKCS #8.
    let mut key = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20".to_vec();
    key.extend([0; 32]);
    let certificate = CertificateDer::from_pem_slice(include_bytes!("tls/server.pem")).unwrap();
    #[allow(
        deprecated,
        reason = "ring is the provider that mcp-check is built with"
    )]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![certificate], PrivateKeyDer::Pkcs8(key.into()));
    let config = Arc::new(config.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/mcp", listener.local_addr().unwrap());
    let backend = server.origin().trim_start_matches("http://").to_owned();
    thread::spawn(move || {
        for socket in listener.incoming().map_while(Result::ok) {
            let tls = ServerConnection::new(Arc::clone(&config)).unwrap();
            let plain = TcpStream::connect(&backend).unwrap();
            thread::spawn(|| relay(StreamOwned::new(tls, socket), plain));
        }
    });
    url
}

/// A TLS stream cannot be split between two threads, so one takes turns.
fn relay(
    mut tls: StreamOwned<ServerConnection, TcpStream>,
    mut plain: TcpStream,
) -> io::Result<()> {
    fn pass(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
        let mut buffer = [0; 4096];
        match from.read(&mut buffer) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(size) => to.write_all(&buffer[..size]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
            Err(error) => Err(error),
        }
    }
    for socket in [&tls.sock, &plain] {
        socket.set_read_timeout(Some(Duration::from_millis(1)))?;
    }
    loop {
        pass(&mut tls, &mut plain)?;
        pass(&mut plain, &mut tls)?;
    }
}
