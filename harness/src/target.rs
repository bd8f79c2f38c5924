//! The server under test: a command to spawn, or a URL.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use url::Url;

use crate::secrets::Secrets;

/// What real clients pass on.
const CLIENT_VARIABLES: &str = "HOME LOGNAME PATH SHELL TERM USER";
/// What toolchains and package launchers need to find themselves, their caches and their registries.
const TOOLCHAIN_VARIABLES: &str = "\
    TMPDIR LD_LIBRARY_PATH XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE PIP_CERT \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy \
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION PIPX_HOME PIP_INDEX_URL \
    UV_CACHE_DIR UV_TOOL_DIR UV_PYTHON UV_PYTHON_INSTALL_DIR UV_PROJECT_ENVIRONMENT UV_INDEX_URL \
    UV_DEFAULT_INDEX UV_NATIVE_TLS UV_OFFLINE \
    NVM_DIR VOLTA_HOME FNM_DIR PNPM_HOME BUN_INSTALL DENO_DIR COREPACK_HOME \
    npm_config_cache npm_config_prefix npm_config_registry npm_config_offline \
    NPM_CONFIG_CACHE NPM_CONFIG_PREFIX NPM_CONFIG_REGISTRY \
    CARGO_HOME CARGO_TARGET_DIR RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT GOPATH GOCACHE GOMODCACHE \
    JAVA_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR";

#[derive(Clone, Debug)]
pub(crate) enum Target {
    Command(Command),
    Url(Endpoint),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    pub(crate) program: String,
    pub(crate) args: Vec<String>,
    /// The variables that the user passed.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) inherit_env: bool,
    pub(crate) cwd: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub(crate) url: Url,
    /// The user's headers, `Authorization` among them.
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) ca_cert: Option<PathBuf>,
    /// What starts the server, if we are to.
    pub(crate) command: Option<Command>,
}

impl Command {
    pub(crate) fn of(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut words = words.into_iter().map(Into::into);
        let program = words.next().unwrap_or_default();
        Self {
            program,
            args: words.collect(),
            ..Self::default()
        }
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.program)
            .chain(&self.args)
            .map(String::as_str)
    }

    /// The server's whole environment.
    pub(crate) fn environment(&self) -> BTreeMap<String, String> {
        let mut environment: BTreeMap<_, _> = our_variables()
            .filter(|(name, value)| self.inherit_env || is_passed_unasked(name, value))
            .collect();
        environment.extend(self.env.clone());
        environment
    }

    /// The program as a path, if it is one and not a name to look up in `PATH`.
    pub(crate) fn program_path(&self) -> Option<PathBuf> {
        let program = Some(Path::new(&self.program)).filter(|_| self.program.contains('/'))?;
        let in_cwd = self
            .cwd
            .as_ref()
            .map(|cwd| cwd.join(program))
            .filter(|path| path.exists());
        std::path::absolute(in_cwd.as_deref().unwrap_or(program)).ok()
    }

    /// The same command for another working folder: words that name existing files become absolute.
    pub(crate) fn moved_to(&self, cwd: &Path) -> Self {
        let home = self.cwd.clone().unwrap_or_default();
        let absolute = |word: &str| {
            let path =
                Some(home.join(word)).filter(|path| word.contains(['.', '/']) && path.exists())?;
            std::path::absolute(path)
                .ok()?
                .into_os_string()
                .into_string()
                .ok()
        };
        let anchored = |word: &String| match word.split_once('=') {
            Some((flag, value)) => {
                absolute(value).map_or_else(|| word.clone(), |path| format!("{flag}={path}"))
            }
            None => absolute(word).unwrap_or_else(|| word.clone()),
        };
        Self {
            program: self
                .program_path()
                .map_or_else(|| self.program.clone(), |path| path.display().to_string()),
            args: self.args.iter().map(anchored).collect(),
            env: self
                .env
                .iter()
                .map(|(name, value)| (name.clone(), anchored(value)))
                .collect(),
            inherit_env: self.inherit_env,
            cwd: Some(cwd.to_owned()),
        }
    }

    /// The file that will run.
    pub(crate) fn locate(&self) -> Option<PathBuf> {
        self.program_path().or_else(|| {
            let folders = self.environment().remove("PATH")?;
            let mut candidates =
                std::env::split_paths(&folders).map(|folder| folder.join(&self.program));
            candidates.find(|path| path.is_file())
        })
    }
}

pub(crate) fn our_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

fn is_passed_unasked(name: &str, value: &str) -> bool {
    let mut names = CLIENT_VARIABLES
        .split(' ')
        .chain(TOOLCHAIN_VARIABLES.split(' '));
    let holds_credentials = || {
        Url::parse(value).is_ok_and(|url| !url.username().is_empty() || url.password().is_some())
    };
    names.any(|known| known == name) && !holds_credentials()
}

impl Target {
    pub(crate) fn command(&self) -> Option<&Command> {
        match self {
            Self::Command(command) => Some(command),
            Self::Url(endpoint) => endpoint.command.as_ref(),
        }
    }

    pub(crate) fn command_mut(&mut self) -> Option<&mut Command> {
        match self {
            Self::Command(command) => Some(command),
            Self::Url(endpoint) => endpoint.command.as_mut(),
        }
    }

    pub(crate) fn is_stdio(&self) -> bool {
        matches!(self, Self::Command(_))
    }

    /// The URL or the command, as a shell would take it. It may hold secrets.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Command(command) => shell_words::join(command.words()),
            Self::Url(endpoint) => endpoint.url.to_string(),
        }
    }

    /// The secrets in the target, and among the `variables` that were put into it.
    pub(crate) fn secrets(&self, variables: &[(String, String)]) -> Secrets {
        let mut named = variables.to_vec();
        if let Some(command) = self.command() {
            named.extend(command.environment());
            for (position, word) in command.args.iter().enumerate() {
                let next = command
                    .args
                    .get(position + 1)
                    .filter(|next| word.starts_with('-') && !next.starts_with('-'));
                let pair = word
                    .split_once('=')
                    .or(next.map(|next| (word.as_str(), next.as_str())));
                named.extend(pair.map(|(flag, value)| {
                    (flag.trim_start_matches('-').to_owned(), value.to_owned())
                }));
                named.push(("argument".to_owned(), word.clone()));
            }
        }
        if let Self::Url(endpoint) = self {
            named.extend(endpoint.headers.iter().cloned());
            named.extend(endpoint.url.query_pairs().into_owned());
            named.push(("url".to_owned(), endpoint.url.to_string()));
        }
        Secrets::among(
            named
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str())),
        )
    }
}
