//! The wiring faults of a client config.

use crate::registry::rule;

rule!(pub(super) IGNORED_FILE = "config/ignored-file", Error, [],
    what: "The client cannot read the config, or does not look where it lists its servers.",
    why: "Clients differ in the key for their servers, and in whether JSON may have comments and trailing commas. None of the servers appears, often without a message.",
    fix: "write the file in the client's own format");

rule!(pub(super) INVALID_ENTRY = "config/invalid-entry", Error, [],
    what: "An entry lacks a command or URL, or has a member of the wrong kind.",
    why: "The client refuses the entry. It is a warning where only some versions do, or where a misspelt key is ignored.",
    fix: "give the entry a \"command\" with a list of strings as \"args\", or a \"url\"");

rule!(pub(super) DUPLICATE_ENTRY = "config/duplicate-entry", Warning, [],
    what: "Two entries have the same name.",
    why: "The client keeps the last one and silently drops the other.",
    fix: "rename or remove one of them");

rule!(pub(super) COMMAND_NOT_FOUND = "config/command-not-found", Error, [],
    what: "An entry's command or working folder does not exist, or cannot be run.",
    why: "The client shows `spawn ENOENT` or a closed connection.",
    fix: "install the program, or give its absolute path");

rule!(pub(super) PACKED_ARGUMENTS = "config/packed-arguments", Error, [],
    what: "Several words stand in `command`, or in one item of `args`.",
    why: "Most clients use no shell, so they look for a program with spaces in its name, or pass the words as one argument.",
    fix: "put only the program in \"command\", and each argument in a string of its own in \"args\"");

rule!(pub(super) RELATIVE_PATH = "config/relative-path", Error, [],
    what: "A path is relative, but the client does not start the server in a fixed folder.",
    why: "It works from a terminal in the project and fails in the client. It is an error if the program or its script cannot be found.",
    fix: "use an absolute path");

rule!(pub(super) SHELL_PATH = "config/shell-path", Warning, [],
    what: "The command is found only through the `PATH` of your shell.",
    why: "An app that is started from the desktop may have only the system's `PATH`, without what nvm, pyenv, uv or cargo add.",
    fix: "use the command's absolute path");

rule!(pub(super) UNSET_VARIABLE = "config/unset-variable", Error, [],
    what: "An entry uses an environment variable that is not set.",
    why: "The server gets nothing, or the placeholder itself, and fails later as if a key were wrong. It is an error in the command or the URL.",
    fix: "set the variable where the client starts");

rule!(pub(super) UNEXPANDED_VARIABLE = "config/unexpanded-variable", Warning, [],
    what: "An entry names a variable in a way that this client does not expand.",
    why: "Each client has its own syntax, or none, so the server gets the placeholder as text.",
    fix: "write the value itself");
