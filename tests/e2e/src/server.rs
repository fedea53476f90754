//! An HTTP server on loopback, whose every answer a test decides.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

/// The answer to one request.
#[derive(Debug)]
pub enum Reply {
    /// 200, with these bytes.
    File(Vec<u8>),
    /// That status, and no content.
    Status(u16),
    /// 302, to that URL or path.
    Redirect(String),
    /// The start of a file, after which the connection is closed.
    CutOff,
    /// The start of a file, and then nothing until the client gives up.
    Stall,
    /// Bytes for as long as the client reads.
    Endless,
}

/// It serves until the test program ends.
#[derive(Debug)]
pub struct Server {
    /// Such as `http://127.0.0.1:4000`.
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Answers each request with `reply` to its path, which has no leading `/`.
    pub fn start(reply: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (requests, reply) = (Arc::new(Mutex::new(Vec::new())), Arc::new(reply));
        let log = Arc::clone(&requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, reply) = (Arc::clone(&log), Arc::clone(&reply));
                thread::spawn(move || {
                    let path = read_path(&stream)?;
                    log.lock().unwrap().push(path.clone());
                    send(stream, reply(&path))
                });
            }
        });
        Self { url, requests }
    }

    /// The paths that were asked for since the last call, sorted.
    pub fn take_requests(&self) -> Vec<String> {
        let mut requests = std::mem::take(&mut *self.requests.lock().unwrap());
        requests.sort();
        requests
    }
}

fn read_path(stream: &TcpStream) -> io::Result<String> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
    let path = head.first().and_then(|it| it.split(' ').nth(1));
    Ok(path.ok_or(io::ErrorKind::UnexpectedEof)?[1..].into())
}

fn send(mut stream: TcpStream, reply: Reply) -> io::Result<()> {
    let (status, header, body) = match &reply {
        Reply::File(bytes) => (200, format!("Content-Length: {}", bytes.len()), &bytes[..]),
        Reply::Status(status) => (*status, "Content-Length: 0".into(), &[][..]),
        Reply::Redirect(to) => (302, format!("Location: {to}"), &[][..]),
        Reply::CutOff | Reply::Stall => (200, "Content-Length: 100".into(), &b"start"[..]),
        Reply::Endless => (200, "Content-Type: text/plain".into(), &[][..]),
    };
    write!(
        stream,
        "HTTP/1.1 {status} -\r\nConnection: close\r\n{header}\r\n\r\n"
    )?;
    stream.write_all(body)?;
    match reply {
        Reply::Stall => stream.read(&mut [0]).map(drop),
        Reply::Endless => io::copy(&mut io::repeat(b'x'), &mut stream).map(drop),
        _ => Ok(()),
    }
}
