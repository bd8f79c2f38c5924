//! The client for one server. It never leaves that server's origin, and goes at the server's pace.

use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Method, StatusCode};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout};
use url::{Host, Url};

use super::{EVENT_STREAM, Failure, JSON, Response};
use crate::error::{Context, Error, Result};
use crate::lock;

use crate::secrets::is_secret_name;
use crate::target::Endpoint;

/// Requests in flight to a host that is not local.
const REMOTE_REQUESTS: usize = 4;
const MAX_REDIRECTS: usize = 5;
const MAX_RETRIES: u32 = 5;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Below the idle limits of common servers, so that we never write to a closing connection.
const MAX_IDLE: Duration = Duration::from_secs(1);

/// Hears of each wait that is our doing, before it begins.
pub(crate) type Waiting<'a> = &'a (dyn Fn(Duration) + Sync);

#[derive(Clone, Default)]
pub(crate) struct Request {
    pub(crate) method: Method,
    /// Another URL than the endpoint's.
    pub(crate) url: Option<Url>,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
    /// Leaves out the user's credentials.
    pub(crate) anonymous: bool,
    /// Writes `Mcp-Method` for `mcp-method`.
    pub(crate) title_case: bool,
    /// May be sent again if the connection breaks.
    pub(crate) harmless: bool,
    /// For the head and the whole body.
    pub(crate) timeout: Option<Duration>,
}

impl Request {
    pub(crate) fn new(method: Method, headers: HeaderMap) -> Self {
        let request = Self {
            method,
            headers,
            harmless: true,
            ..Self::default()
        };
        request.with(header::ACCEPT, EVENT_STREAM)
    }

    pub(crate) fn post(headers: HeaderMap, body: impl Into<Vec<u8>>) -> Self {
        let request = Self {
            method: Method::POST,
            headers,
            body: body.into(),
            ..Self::default()
        };
        request
            .with(header::ACCEPT, "application/json, text/event-stream")
            .with(header::CONTENT_TYPE, JSON)
    }

    /// Sets a header, unless HTTP cannot carry the value.
    pub(crate) fn with(mut self, name: HeaderName, value: impl AsRef<[u8]>) -> Self {
        if let Ok(value) = HeaderValue::from_bytes(value.as_ref()) {
            self.headers.insert(name, value);
        }
        self
    }

    /// For a request that may be refused. Some servers then hang up without notice, or leave its
    /// body unread, which must not hit the next request.
    pub(crate) fn closing(self) -> Self {
        self.with(header::CONNECTION, "close")
    }

    pub(crate) fn without(mut self, name: HeaderName) -> Self {
        self.headers.remove(name);
        self
    }
}

pub(crate) struct Client {
    pub(crate) url: Url,
    /// Where the endpoint redirects to, on its own origin.
    moved: OnceLock<Url>,
    /// The user's own headers.
    pub(crate) headers: HeaderMap,
    pub(crate) is_local: bool,
    roots: Vec<Certificate>,
    connect_timeout: Duration,
    pool: Mutex<reqwest::Client>,
    turns: Semaphore,
    large_turns: Arc<Semaphore>,
    /// When the server's rate limit lets us go on, or why we stopped trying.
    resume_at: Mutex<Result<Instant, Failure>>,
}

impl Client {
    pub(crate) fn new(endpoint: &Endpoint, connect_timeout: Duration) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in &endpoint.headers {
            let doing = format!("cannot send the header {name:?}");
            let mut value = HeaderValue::from_str(value.trim()).context(&doing)?;
            value.set_sensitive(true);
            headers.append(name.parse::<HeaderName>().context(&doing)?, value);
        }
        let mut roots = Vec::new();
        if let Some(path) = &endpoint.ca_cert {
            let doing = format!("cannot use {}", path.display());
            let pem = crate::files::read_text(path)?;
            roots = Certificate::from_pem_bundle(pem.as_bytes()).context(&doing)?;
            if roots.is_empty() {
                return Err(Error::new(format!("{doing}: it holds no PEM certificate")));
            }
        }
        let url = endpoint.url.clone();
        let pool = builder(&url, &roots, connect_timeout).build();
        Ok(Self {
            pool: Mutex::new(pool.map_err(Failure::from).context("cannot set up TLS")?),
            is_local: is_local(&url),
            url,
            moved: OnceLock::new(),
            headers,
            roots,
            connect_timeout,
            turns: Semaphore::new(REMOTE_REQUESTS),
            large_turns: Arc::new(Semaphore::new(1)),
            resume_at: Mutex::new(Ok(Instant::now())),
        })
    }

    /// Whether the user passed something that an anonymous request leaves out.
    pub(crate) fn has_credentials(&self) -> bool {
        let has_login = !self.url.username().is_empty() || self.url.password().is_some();
        has_login
            || self
                .headers
                .keys()
                .any(|name| is_secret_name(name.as_str()))
    }

    pub(crate) fn has_other_headers(&self) -> bool {
        self.headers
            .keys()
            .any(|name| !is_secret_name(name.as_str()))
    }

    /// Drops the idle connections, which a restarted server no longer knows.
    pub(crate) fn reconnect(&self) {
        if let Ok(pool) = builder(&self.url, &self.roots, self.connect_timeout).build() {
            *lock(&self.pool) = pool;
        }
    }

    /// Leave to have a request in flight, which only hosts that are not local need.
    pub(crate) async fn turn(&self, waiting: Waiting<'_>) -> Option<SemaphorePermit<'_>> {
        const STEP: Duration = Duration::from_millis(100);
        if self.is_local {
            return None;
        }
        let mut turn = pin!(self.turns.acquire());
        loop {
            match timeout(STEP, &mut turn).await {
                Ok(turn) => return turn.ok(),
                Err(_) => waiting(STEP),
            }
        }
    }

    /// Sends a request, following redirects within the origin and sitting out 429.
    pub(crate) async fn send(
        &self,
        request: &Request,
        waiting: Waiting<'_>,
    ) -> Result<Response, Failure> {
        let endpoint = self.moved.get().unwrap_or(&self.url);
        let mut url = request.url.as_ref().unwrap_or(endpoint).clone();
        let (mut redirects, mut retries, mut may_repeat) = (0, 0, request.harmless);
        loop {
            let pause = lock(&self.resume_at).clone()? - Instant::now();
            if !pause.is_zero() {
                waiting(pause);
                sleep(pause).await;
            }
            let response = match self.send_once(request, &url).await {
                Err(Failure::Broken(_)) if std::mem::take(&mut may_repeat) => continue,
                outcome => outcome?,
            };
            if response.status == StatusCode::TOO_MANY_REQUESTS {
                self.slow_down(&response, retries);
                retries += 1;
            } else if let Some(next) = self.redirect(request, &url, &response, redirects)? {
                (url, redirects) = (next, redirects + 1);
            } else {
                if redirects > 0 && request.url.is_none() && request.method == Method::POST {
                    self.moved.get_or_init(|| url);
                }
                return Ok(response);
            }
        }
    }

    async fn send_once(&self, request: &Request, url: &Url) -> Result<Response, Failure> {
        let mut url = url.clone();
        if url.origin() != self.url.origin() {
            let url = shown(&url);
            return Err(Failure::Declined(format!(
                "the server sends us on to {url}, which is another origin; if you trust it, check that URL instead"
            )));
        }
        if request.anonymous {
            let _ = (url.set_username(""), url.set_password(None));
        }
        let pool = if request.title_case {
            let builder = builder(&self.url, &self.roots, self.connect_timeout);
            builder.http1_title_case_headers().build()?
        } else {
            lock(&self.pool).clone()
        };
        let own = self.headers.iter();
        let own = own.filter(|(name, _)| !(request.anonymous && is_secret_name(name.as_str())));
        let mut builder = pool
            .request(request.method.clone(), url)
            .headers(own.map(|(k, v)| (k.clone(), v.clone())).collect())
            .headers(request.headers.clone())
            .header(header::ACCEPT_ENCODING, "identity");
        if request.method == Method::POST {
            builder = builder.body(request.body.clone());
        }
        if let Some(timeout) = request.timeout {
            builder = builder.timeout(timeout);
        }
        let response = builder.send().await?;
        Ok(Response::new(response, Arc::clone(&self.large_turns)))
    }

    fn redirect(
        &self,
        request: &Request,
        from: &Url,
        response: &Response,
        followed: usize,
    ) -> Result<Option<Url>, Failure> {
        let status = response.status.as_u16();
        let location = response.header(header::LOCATION);
        let location = location.filter(|_| response.status.is_redirection());
        let Some(next) = location.and_then(|location| from.join(&location).ok()) else {
            return Ok(None);
        };
        let problem = if followed == MAX_REDIRECTS {
            "after too many other redirects"
        } else if request.method == Method::POST && !matches!(status, 307 | 308) {
            "in a way that makes clients drop the message; if that is the endpoint, check that URL instead"
        } else {
            return Ok(Some(next));
        };
        Err(Failure::Declined(format!(
            "the server redirects ({status}) to {} {problem}",
            shown(&next)
        )))
    }

    /// Holds back every request for as long as the server asks, or stops them all.
    fn slow_down(&self, response: &Response, retries: u32) {
        let asked = response.header(header::RETRY_AFTER).and_then(|text| {
            let date = || httpdate::parse_http_date(&text).ok();
            let seconds = text.parse().ok().map(Duration::from_secs);
            seconds.or_else(|| date()?.duration_since(SystemTime::now()).ok())
        });
        let pause = asked.unwrap_or(Duration::from_millis(250 << retries));
        let mut resume_at = lock(&self.resume_at);
        if pause > MAX_RETRY_AFTER || retries == MAX_RETRIES {
            let seconds = pause.as_secs();
            *resume_at = Err(Failure::Throttled { retries, seconds });
        } else if let Ok(resume_at) = &mut *resume_at {
            *resume_at = (Instant::now() + pause).max(*resume_at);
        }
    }
}

fn builder(url: &Url, roots: &[Certificate], connect_timeout: Duration) -> reqwest::ClientBuilder {
    // This fails only if the program that embeds us chose a provider, and that one serves too.
    #[allow(
        deprecated,
        reason = "the successor, aws-lc, adds post-quantum key exchange and a long C build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("mcp-check/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_decompression()
        .http1_only()
        .tcp_nodelay(true)
        .pool_idle_timeout(MAX_IDLE)
        .connect_timeout(connect_timeout);
    match (is_local(url), url.scheme()) {
        // Loading the system's roots would take longer than a local check.
        (true, "http") => builder.no_proxy().tls_certs_only([]),
        (true, _) => builder.no_proxy().tls_certs_merge(roots.to_vec()),
        (false, _) => builder.tls_certs_merge(roots.to_vec()),
    }
}

fn is_local(url: &Url) -> bool {
    let address: std::net::IpAddr = match url.host() {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        Some(Host::Domain(name)) => {
            return name.trim_end_matches('.').rsplit('.').next() == Some("localhost");
        }
        None => return false,
    };
    address.is_loopback() || address.is_unspecified()
}

/// A URL without the parts in which keys are passed.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_local() {
        let local = |host| is_local(&format!("http://{host}/").parse().unwrap());
        let loopback = [
            "LocalHost",
            "a.localhost.",
            "127.9.0.1",
            "[::1]",
            "[::ffff:127.0.0.1]",
        ];
        assert!(loopback.into_iter().all(local));
        let others = [
            "localhost.invalid",
            "notlocalhost",
            "127.0.0.1.invalid",
            "192.0.2.1",
        ];
        assert!(!others.into_iter().any(local));
    }
}
