//! Turns PETSc's spelling of options into the one that clap reads.

use std::ffi::OsString;

use clap::{Command, CommandFactory};
use cudirect::{Error, Result};

use crate::Cli;

/// The wrapper's options whose one argument holds further options.
const QUOTED: [&str; 4] = ["pc", "pc-type", "ksp", "ksp-options"];

/// After `kspsolve`, gives long options their second dash and unpacks the quoted ones.
pub fn respell(mut words: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut cli = Cli::command();
    cli.build();
    let named =
        words.iter().enumerate().skip(1).find_map(|(at, word)| Some((at, cli.find_subcommand(word)?)));
    if let Some((at, command)) = named.filter(|(_, command)| command.get_name() == "kspsolve") {
        let options = words.split_off(at + 1);
        extend(&mut words, command, options)?;
    }
    Ok(words)
}

fn extend(words: &mut Vec<OsString>, command: &Command, given: Vec<OsString>) -> Result<()> {
    let mut given = given.into_iter();
    while let Some(word) = given.next() {
        let text = word.to_string_lossy();
        let (spelt, value) = text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value)));
        let name = spelt.trim_start_matches('-').to_ascii_lowercase();
        // Values, negative numbers among them, stay as they are.
        if !spelt.starts_with('-') || !name.starts_with(char::is_alphabetic) {
            words.push(word);
        } else if QUOTED.contains(&name.as_str()) {
            let quoted = value.map(OsString::from).or_else(|| given.next());
            let holds_options = |quoted: &OsString| {
                quoted.to_string_lossy().trim().chars().next().is_none_or(|first| first == '-')
            };
            let Some(quoted) = quoted.filter(holds_options) else {
                let example = if name.starts_with("pc") { "-pc_type jacobi" } else { "-ksp_type cg" };
                return Err(Error::InvalidArgument(format!(
                    "{spelt} needs whole options, as in {spelt} \"{example}\""
                )));
            };
            extend(
                words,
                command,
                quoted.to_string_lossy().split_whitespace().map(OsString::from).collect(),
            )?;
        } else if let Some(long) = long_name(command, &name) {
            words.push(format!("--{long}{}", &text[spelt.len()..]).into());
        } else if matches!(name.as_str(), "c" | "clean") {
            return Err(Error::InvalidArgument(format!(
                "{spelt} is not supported: kspsolve has no build to clean"
            )));
        } else {
            return Err(Error::InvalidArgument(format!(
                "kspsolve does not support the option {spelt}; -help lists those it does"
            )));
        }
    }
    Ok(())
}

fn long_name<'a>(command: &'a Command, name: &str) -> Option<&'a str> {
    let mut options = command.get_arguments();
    let found = options.find(|option| {
        let aliases = option.get_all_aliases().unwrap_or_default();
        option.get_long() == Some(name)
            || aliases.contains(&name)
            || option.get_short().is_some_and(|short| name.chars().eq([short]))
    });
    found?.get_long()
}
