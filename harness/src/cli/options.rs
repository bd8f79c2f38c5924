//! The options that say which server to talk to, and how. They win over `mcp-check.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use crate::config::{self, Config, env_file};
use crate::error::{Context, Error, Result};
use crate::protocol::Revision;
use crate::sandbox;
use crate::settings::Settings;
use crate::target::{Command, Endpoint, Target};

const TOKEN_VARIABLE: &str = "MCP_CHECK_TOKEN";

#[derive(clap::Args, Clone, Default)]
pub(crate) struct ServerArgs {
    #[command(flatten)]
    pub(crate) options: ServerOptions,
    /// A command with its arguments, or a URL [default: the server in mcp-check.toml]
    #[arg(trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    pub(crate) server: Vec<String>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Server")]
pub(crate) struct ServerOptions {
    /// Pass a variable to the server: yours, or this value
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    pub(crate) env: Vec<String>,
    /// Pass the variables of a .env file
    #[arg(long, value_name = "FILE")]
    pub(crate) env_file: Option<PathBuf>,
    /// Pass your whole environment
    #[arg(long)]
    pub(crate) inherit_env: bool,
    /// The server's working folder
    #[arg(long, value_name = "DIR")]
    pub(crate) cwd: Option<PathBuf>,
    /// Start the command, and talk to it at this URL
    #[arg(long)]
    pub(crate) url: Option<String>,
    /// Send this HTTP header
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    pub(crate) header: Vec<String>,
    /// The variable that holds a bearer token [default: MCP_CHECK_TOKEN, if set]
    #[arg(long, value_name = "NAME")]
    pub(crate) bearer_env: Option<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    pub(crate) ca_cert: Option<PathBuf>,
    /// How long to wait for an answer [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = config::duration)]
    pub(crate) timeout: Option<Duration>,
    /// How long to wait for the first answer [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = config::duration)]
    pub(crate) start_timeout: Option<Duration>,
    /// Speak only this revision, such as 2025-11-25
    #[arg(long, value_name = "REV")]
    pub(crate) revision: Option<Revision>,
    /// With no sandbox, call and fuzz these tools for real
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub(crate) allow: Vec<String>,
    /// Never call these tools with generated arguments
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub(crate) skip: Vec<String>,
    /// Where generated calls run [default: auto]
    #[arg(long, value_name = "MODE")]
    pub(crate) sandbox: Option<sandbox::Mode>,
    /// The config file [default: mcp-check.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Show the wire on stderr, and every note
    #[arg(short, long)]
    pub(crate) verbose: bool,
}

pub(crate) fn is_url(word: &str) -> bool {
    word.split_once("://").is_some_and(|(scheme, _)| {
        scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
    })
}

impl ServerOptions {
    pub(crate) fn resolve(&self, server: &[String]) -> Result<(Target, Settings)> {
        let config = self.load_config(server)?;
        Ok((self.target(server, &config)?, self.settings(&config)))
    }

    /// What the config grants its own server, secrets and real calls, is not for another.
    pub(crate) fn load_config(&self, server: &[String]) -> Result<Config> {
        let mut config = Config::load(self.config.as_deref())?;
        let (url, command) = self.named(server)?;
        let configured = &config.server;
        let both_name_one = (url.is_some() || !command.is_empty())
            && (configured.url.is_some() || !configured.command.is_empty());
        let same = if command.is_empty() {
            url == configured.url
        } else {
            command == configured.command
        };
        if both_name_one && !same {
            config.server = config::Server::default();
            config.allow.clear();
        }
        Ok(config)
    }

    pub(crate) fn settings(&self, config: &Config) -> Settings {
        let mut settings = config.settings();
        settings.timeout = self.timeout.unwrap_or(settings.timeout);
        settings.start_timeout = self.start_timeout.unwrap_or(settings.start_timeout);
        settings.revision = self.revision.or(settings.revision);
        settings.sandbox = self.sandbox.unwrap_or(settings.sandbox);
        settings.allow.extend_from_slice(&self.allow);
        settings.skip.extend_from_slice(&self.skip);
        settings
    }

    /// The URL and the command on the command line.
    fn named(&self, server: &[String]) -> Result<(Option<String>, Vec<String>)> {
        Ok(match server {
            [url] if is_url(url) => (Some(url.clone()), Vec::new()),
            [url, extra, ..] if is_url(url) => {
                return Err(Error::new(format!(
                    "unexpected {extra:?} after the URL; to start the server, write --url URL -- COMMAND"
                )));
            }
            [line] if line.contains(' ') && !Path::new(line).exists() => (
                self.url.clone(),
                shell_words::split(line).context("cannot split the command")?,
            ),
            _ => (self.url.clone(), server.to_vec()),
        })
    }

    pub(crate) fn target(&self, server: &[String], config: &Config) -> Result<Target> {
        let configured = &config.server;
        let (url, words) = match self.named(server)? {
            (None, words) if words.is_empty() => {
                (configured.url.clone(), configured.command.clone())
            }
            (url, words) => (url.or_else(|| configured.url.clone()), words),
        };
        let command = (!words.is_empty())
            .then(|| self.command(words, configured))
            .transpose()?;
        match (url, command) {
            (Some(url), command) => self.endpoint(&url, command, configured).map(Target::Url),
            (None, Some(command)) => Ok(Target::Command(command)),
            (None, None) => Err(Error::new(
                "name a server, as in `mcp-check python server.py`, or try `mcp-check demo`",
            )),
        }
    }

    fn command(&self, words: Vec<String>, configured: &config::Server) -> Result<Command> {
        let mut env = BTreeMap::new();
        let mut add = |file: &Option<PathBuf>, pairs: Vec<(&str, Option<&str>)>| {
            env.extend(
                file.as_deref()
                    .map(env_file::read)
                    .transpose()?
                    .unwrap_or_default(),
            );
            for (name, value) in pairs {
                env.insert(
                    name.to_owned(),
                    value.map_or_else(|| variable(name), |value| Ok(value.to_owned()))?,
                );
            }
            Ok::<_, Error>(())
        };
        let flags: Vec<_> = self
            .env
            .iter()
            .map(|pair| {
                pair.split_once('=')
                    .map_or((pair.as_str(), None), |(name, value)| (name, Some(value)))
            })
            .collect();
        let passed = configured
            .pass_env
            .iter()
            .filter(|name| flags.iter().all(|(flag, _)| flag != name))
            .map(|name| (name.as_str(), None));
        add(
            &configured.env_file,
            passed
                .chain(
                    configured
                        .env
                        .iter()
                        .map(|(name, value)| (name.as_str(), Some(value.as_str()))),
                )
                .collect(),
        )?;
        add(&self.env_file, flags)?;
        let cwd = self.cwd.clone().or_else(|| configured.cwd.clone());
        Ok(Command {
            env,
            inherit_env: self.inherit_env || configured.inherit_env,
            cwd,
            ..Command::of(words)
        })
    }

    fn endpoint(
        &self,
        url: &str,
        command: Option<Command>,
        configured: &config::Server,
    ) -> Result<Endpoint> {
        let url = Url::parse(url)
            .ok()
            .filter(|_| is_url(url))
            .ok_or_else(|| Error::new("the URL must look like http://127.0.0.1:8000/mcp"))?;
        let mut headers: Vec<(String, String)> = configured.headers.clone().into_iter().collect();
        for header in &self.header {
            let (name, value) = header
                .split_once(':')
                .ok_or_else(|| Error::new("--header takes \"NAME: VALUE\""))?;
            headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name.trim()));
            headers.push((name.trim().to_owned(), value.trim().to_owned()));
        }
        let token = match self.bearer_env.as_ref().or(configured.bearer_env.as_ref()) {
            Some(name) => Some(variable(name)?),
            None => variable(TOKEN_VARIABLE)
                .ok()
                .filter(|token| !token.is_empty()),
        };
        if headers
            .iter()
            .all(|(name, _)| !name.eq_ignore_ascii_case("authorization"))
        {
            headers.extend(token.map(|token| {
                (
                    "Authorization".to_owned(),
                    format!(
                        "Bearer {}",
                        token.trim().trim_start_matches("Bearer ").trim_start()
                    ),
                )
            }));
        }
        Ok(Endpoint {
            url,
            headers,
            ca_cert: self.ca_cert.clone().or_else(|| configured.ca_cert.clone()),
            command,
        })
    }
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).map_err(|_| {
        Error::new(format!(
            "the variable {name} is to be passed to the server, but is not set here"
        ))
    })
}
