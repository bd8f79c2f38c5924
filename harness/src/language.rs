//! Guessing a server's language from its command, so that a fix can be given in it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::target::Command;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    JavaScript,
    Rust,
    Go,
    Java,
    CSharp,
    Ruby,
    Php,
    #[default]
    Unknown,
}

/// The programs and the file extensions of each language.
const SIGNS: [(Language, &str, &str); 8] = [
    (
        Language::Python,
        "python pypy uv uvx pipx poetry pdm hatch fastmcp mcp",
        "py pyz",
    ),
    (
        Language::JavaScript,
        "node nodejs npx npm pnpm yarn tsx ts-node bun bunx deno",
        "js mjs cjs ts mts",
    ),
    (Language::Rust, "cargo", "rs"),
    (Language::Go, "go", "go"),
    (Language::Java, "java mvn gradle gradlew jbang", "jar"),
    (Language::CSharp, "dotnet dnx", "dll csproj"),
    (Language::Ruby, "ruby bundle", "rb"),
    (Language::Php, "php", "php"),
];

impl Language {
    pub(crate) fn of(command: &Command) -> Self {
        let program = command.locate().unwrap_or_default();
        let mut head = Vec::new();
        let _ = File::open(&program).and_then(|file| file.take(2048).read_to_end(&mut head));
        let head = String::from_utf8_lossy(&head);
        let shebang = head
            .strip_prefix("#!")
            .and_then(|rest| rest.lines().next())
            .unwrap_or_default();
        let mut words = command
            .words()
            .chain([shebang])
            .flat_map(str::split_whitespace);
        words.find_map(Self::of_word).unwrap_or_else(|| {
            let built_by_cargo = program.with_file_name(".fingerprint").exists();
            match (
                built_by_cargo,
                head.contains(".note.go.buildid") || head.contains("Go\0\0"),
            ) {
                (true, _) => Self::Rust,
                (_, true) => Self::Go,
                _ => Self::Unknown,
            }
        })
    }

    fn of_word(word: &str) -> Option<Self> {
        let name = Path::new(word).file_name()?.to_str()?;
        let program = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        let sign = SIGNS.iter().find(|(_, programs, extensions)| {
            programs.split(' ').any(|known| known == program)
                || extensions.split(' ').any(|known| Some(known) == extension)
        });
        sign.map(|(language, ..)| *language)
    }

    pub(crate) fn log_to_stderr(self) -> Option<&'static str> {
        Some(match self {
            Self::Python => "print(..., file=sys.stderr)",
            Self::JavaScript => "console.error(...), not console.log(...)",
            Self::Rust => "eprintln!(...), or .with_writer(std::io::stderr) for tracing",
            Self::Go => "fmt.Fprintln(os.Stderr, ...), or the log package",
            Self::Java => "System.err.println(...), and point the console logger at System.err",
            Self::CSharp => {
                "Console.Error.WriteLine(...), or LogToStandardErrorThreshold = LogLevel.Trace"
            }
            Self::Ruby => "warn ..., not puts ...",
            Self::Php => "fwrite(STDERR, ...), not echo ...",
            Self::Unknown => return None,
        })
    }

    pub(crate) fn flush(self) -> Option<&'static str> {
        Some(match self {
            Self::Python => "print(..., flush=True), or sys.stdout.flush()",
            Self::Rust => "stdout.flush()",
            Self::Go => "writer.Flush()",
            Self::Java => "out.flush()",
            Self::CSharp => "writer.Flush()",
            Self::Ruby => "$stdout.sync = true",
            Self::Php => "fflush(STDOUT)",
            Self::JavaScript | Self::Unknown => return None,
        })
    }
}
