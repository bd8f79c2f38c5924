//! File names as a code host knows them: from the root of the repository.

use std::env;
use std::path::Component;

/// The path from the enclosing git checkout, or else from the working folder, if the file is inside.
pub(super) fn in_repository(file: &str) -> Option<String> {
    let here = env::current_dir().ok()?;
    let checkout = here.ancestors().find(|folder| folder.join(".git").exists());
    let path = here.join(file);
    let mut names = Vec::new();
    for part in path
        .strip_prefix(checkout.unwrap_or(&here))
        .ok()?
        .components()
    {
        match part {
            Component::ParentDir => drop(names.pop()?),
            name => names.push(name.as_os_str().to_str()?),
        }
    }
    Some(names.join("/"))
}
