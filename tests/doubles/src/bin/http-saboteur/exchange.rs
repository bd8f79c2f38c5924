//! Just enough HTTP/1.1: one request, and ways to answer it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

pub struct Exchange {
    pub method: String,
    /// With the query.
    pub path: String,
    /// With the names as they were written.
    pub headers: Vec<(String, String)>,
    /// Null if the body is not JSON.
    pub message: Value,
    pub socket: TcpStream,
    /// Further lines for the answer's head.
    extra: String,
}

impl Exchange {
    pub fn read(reader: &mut BufReader<TcpStream>) -> io::Result<Self> {
        let mut lines = reader.by_ref().lines();
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let mut words = first.split(' ');
        let (method, target) = (words.next().unwrap_or(""), words.next().unwrap_or("/"));
        let proxied = target.strip_prefix("http://");
        let path = proxied.and_then(|rest| Some(&rest[rest.find('/')?..]));
        let headers = lines.map_while(|line| {
            let line = line.ok()?;
            let (name, value) = line.split_once(':')?;
            Some((name.to_owned(), value.trim().to_owned()))
        });
        let mut exchange = Self {
            method: method.to_owned(),
            path: path.unwrap_or(target).to_owned(),
            headers: headers.collect(),
            message: Value::Null,
            socket: reader.get_ref().try_clone()?,
            extra: String::new(),
        };
        let length = exchange
            .header("content-length")
            .and_then(|n| n.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        exchange.message = serde_json::from_slice(&body).unwrap_or_default();
        Ok(exchange)
    }

    pub fn header(&self, wanted: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        let found = headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value.as_str())
    }

    pub fn calls(&self, method: &str) -> bool {
        self.message["method"] == method
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.extra += &format!("{name}: {value}\r\n");
        self
    }

    fn head(&self, status: u16, media_type: &str, framing: &str) -> String {
        let extra = &self.extra;
        format!("HTTP/1.1 {status} X\r\nContent-Type: {media_type}\r\n{extra}{framing}\r\n\r\n")
    }

    pub fn reply(&mut self, status: u16, media_type: &str, body: &str) -> io::Result<()> {
        let head = self.head(
            status,
            media_type,
            &format!("Content-Length: {}", body.len()),
        );
        self.socket.write_all((head + body).as_bytes())
    }

    pub fn status(&mut self, status: u16) -> io::Result<()> {
        self.reply(status, "text/plain", "")
    }

    pub fn json(&mut self, status: u16, body: &Value) -> io::Result<()> {
        self.reply(status, "application/json", &body.to_string())
    }

    /// Begins a body of unknown length, in one write with its first part.
    pub fn begin(&mut self, media_type: &str, first: &str) -> io::Result<()> {
        let head = self.head(200, media_type, "Transfer-Encoding: chunked");
        self.socket.write_all((head + &chunk(first)).as_bytes())
    }

    pub fn begin_stream(&mut self, first: &str) -> io::Result<()> {
        self.begin("text/event-stream", first)
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        self.socket.write_all(chunk(text).as_bytes())
    }

    pub fn end(&mut self) -> io::Result<()> {
        self.socket.write_all(b"0\r\n\r\n")
    }

    /// Leaves the answer open until the client hangs up.
    pub fn hold(&mut self) -> io::Result<()> {
        io::copy(&mut self.socket, &mut io::sink()).map(drop)
    }
}

pub fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

pub fn event(message: &Value) -> String {
    format!("data: {message}\n\n")
}

/// Bound to 0.0.0.0 but tied to the loopback device, so that the test exposes nothing.
#[cfg(target_os = "linux")]
pub fn wildcard_listener(port: u16) -> io::Result<TcpListener> {
    use std::os::fd::FromRawFd;

    let checked = |result| match result {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    };
    let address = libc::sockaddr_in {
        sin_family: libc::AF_INET as _,
        sin_port: port.to_be(),
        sin_addr: libc::in_addr { s_addr: 0 },
        sin_zero: [0; 8],
    };
    // SAFETY: each pointer comes with the size of what it points to, and the socket is new.
    unsafe {
        let socket = checked(libc::socket(libc::AF_INET, libc::SOCK_STREAM, 0))?;
        let option = |name, value: &[u8]| {
            let (pointer, size) = (value.as_ptr().cast(), value.len() as _);
            checked(libc::setsockopt(
                socket,
                libc::SOL_SOCKET,
                name,
                pointer,
                size,
            ))
        };
        option(libc::SO_BINDTODEVICE, b"lo")?;
        option(libc::SO_REUSEADDR, &1_i32.to_ne_bytes())?;
        let size = size_of_val(&address) as _;
        checked(libc::bind(socket, (&raw const address).cast(), size))?;
        checked(libc::listen(socket, 128))?;
        Ok(TcpListener::from_raw_fd(socket))
    }
}

#[cfg(not(target_os = "linux"))]
pub fn wildcard_listener(_port: u16) -> io::Result<TcpListener> {
    Err(io::ErrorKind::Unsupported.into())
}
