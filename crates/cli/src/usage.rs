//! Parses a tool's command line, and makes its man page and completions from the same definition.

use std::io::{self, Write};

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, Command, Parser, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::{Exit, Failure};

const GENERATE: &str = "generate";

/// The tool's arguments. `--generate` is answered here, and ends the tool as a [`Failure`] with
/// [`Exit::Done`].
pub fn parse<A: Parser>() -> Result<A, Failure> {
    let shells = Shell::value_variants().iter().filter_map(Shell::to_possible_value);
    let generate = Arg::new(GENERATE)
        .long(GENERATE)
        .value_name("WHAT")
        .value_parser(PossibleValuesParser::new(
            [PossibleValue::new("man")].into_iter().chain(shells),
        ))
        .exclusive(true)
        .help("Print the man page, or the completions for a shell");
    let mut command = A::command().arg(generate);
    // Even an exclusive flag does not excuse a missing subcommand.
    let mut lenient = command.clone().subcommand_required(false).try_get_matches();
    let Some(what) = lenient.as_mut().ok().and_then(|flags| flags.remove_one::<String>(GENERATE))
    else {
        let matches = command.get_matches_mut();
        return Ok(A::from_arg_matches(&matches).unwrap_or_else(|e| e.format(&mut command).exit()));
    };
    let mut text = Vec::new();
    if let Ok(shell) = Shell::from_str(&what, false) {
        let name = command.get_name().to_owned();
        clap_complete::generate(shell, &mut command, name, &mut text);
        if shell == Shell::Zsh {
            // With two colons before the operands, zsh offers no flag after the first of them.
            text = String::from_utf8_lossy(&text).replace("\n'*::", "\n'*:").into();
        }
    } else {
        write_man_page(command, &mut text)?;
    }
    io::stdout().write_all(&text)?;
    Err(Failure { exit: Exit::Done, message: String::new() })
}

/// One page for all: the usual one refers to a page for each subcommand, refills the examples,
/// and lists the flags without their values.
fn write_man_page(command: Command, page: &mut Vec<u8>) -> io::Result<()> {
    let man = Man::new(command.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    let usage = command.clone().render_usage().to_string();
    let synopsis = roman(usage.trim_start_matches("Usage: "));
    Roff::new().control("SH", ["SYNOPSIS"]).text([synopsis]).to_writer(page)?;
    man.render_description_section(page)?;
    man.render_options_section(page)?;
    for subcommand in command.get_subcommands() {
        let about = subcommand.get_about().map(ToString::to_string).unwrap_or_default();
        let title = format!("{} {}", command.get_name(), subcommand.get_name());
        Roff::new().control("SH", [title.as_str()]).text([roman(about)]).to_writer(page)?;
        let mut options = Vec::new();
        Man::new(subcommand.clone().disable_help_flag(true))
            .render_options_section(&mut options)?;
        page.extend(String::from_utf8_lossy(&options).replace(".SH OPTIONS\n", "").bytes());
    }
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let mut section = Roff::new();
    section.control("SH", ["EXAMPLES"]).control("nf", []);
    for example in examples.lines().skip(1) {
        section.text([roman(example.trim())]);
    }
    section.control("fi", []).to_writer(page)
}
