//! Parses a tool's command line, and makes its man page and completions from the same definition.

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::OnceLock;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, Command, Parser, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::{Exit, Failure, printable};

const GENERATE: &str = "generate";

/// What a command line gets in place of a run.
pub enum Answer {
    /// Help, the version, or a complaint.
    Usage(clap::Error),
    /// What `--generate` asks for.
    Generated(io::Result<Vec<u8>>),
}

impl Answer {
    /// Whether the command line is wrong.
    pub fn is_complaint(&self) -> bool {
        matches!(self, Self::Usage(error) if error.use_stderr())
    }

    /// Prints it, and returns what ends the tool: with [`Exit::Done`] unless something is wrong.
    pub fn give(self) -> Failure {
        let exit = if self.is_complaint() { Exit::BadInput } else { Exit::Done };
        let printed = match self {
            Self::Usage(error) => error.print(),
            Self::Generated(text) => text.and_then(|text| io::stdout().write_all(&text)),
        };
        match printed {
            Err(error) if exit == Exit::Done => error.into(),
            _ => Failure { exit, message: String::new() },
        }
    }
}

/// The tool's arguments, or else the end of the tool once the [`Answer`] is given.
pub fn parse<A: Parser>() -> Result<A, Failure> {
    try_parse().map_err(Answer::give)
}

static ARGUMENTS: OnceLock<Vec<OsString>> = OnceLock::new();

/// Takes the place of the process's arguments, where those are an interpreter's.
pub fn set_arguments(arguments: Vec<OsString>) {
    _ = ARGUMENTS.set(arguments);
}

fn args_os() -> impl Iterator<Item = &'static OsString> {
    ARGUMENTS.get_or_init(|| std::env::args_os().collect()).iter()
}

/// Like [`parse`], with nothing printed yet.
pub fn try_parse<A: Parser>() -> Result<A, Answer> {
    let shells = Shell::value_variants().iter().filter_map(Shell::to_possible_value);
    let generate = Arg::new(GENERATE)
        .long(GENERATE)
        .value_name("WHAT")
        .value_parser(PossibleValuesParser::new(
            [PossibleValue::new("man")].into_iter().chain(shells),
        ))
        .exclusive(true)
        .help("Print the man page, or the completions for a shell");
    let command = A::command().arg(generate);
    let name = command.get_name().to_owned();
    let mut command = command.bin_name(&name);
    // Even an exclusive flag does not excuse a missing subcommand.
    let mut lenient = command.clone().subcommand_required(false).try_get_matches_from(args_os());
    let Some(what) = lenient.as_mut().ok().and_then(|flags| flags.remove_one::<String>(GENERATE))
    else {
        let parsed = command
            .clone()
            .try_get_matches_from(args_os())
            .and_then(|flags| A::from_arg_matches(&flags));
        // A complaint quotes the arguments, so it is made again from printable ones.
        let words = args_os().map(|word| printable(word.display()));
        return parsed.map_err(|error| {
            Answer::Usage(command.try_get_matches_from(words).err().unwrap_or(error))
        });
    };
    let mut text = Vec::new();
    if let Ok(shell) = Shell::from_str(&what, false) {
        clap_complete::generate(shell, &mut command, name, &mut text);
        if shell == Shell::Zsh {
            // With two colons before the operands, zsh offers no flag after the first of them.
            text = String::from_utf8_lossy(&text).replace("\n'*::", "\n'*:").into();
        }
        return Err(Answer::Generated(Ok(text)));
    }
    Err(Answer::Generated(write_man_page(command, &mut text).map(|()| text)))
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
