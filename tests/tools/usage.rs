//! Man pages and completions.

use crate::support::Scratch;

#[test]
fn every_flag_of_every_tool_is_in_its_man_page_and_its_completions() {
    let scratch = Scratch::with(&[]);
    for tool in ["mm2bin", "bin2mm", "solve", "matinfo", "gpucheck"] {
        let help = scratch.succeeds(&format!("{tool} -h"));
        let is_flag = |word: &&str| word.starts_with("--") && word.ends_with(char::is_alphanumeric);
        let flags: Vec<&str> = help.split_whitespace().filter(is_flag).collect();
        assert!(flags.contains(&"--threads") && flags.contains(&"--generate"), "{help}");
        for what in ["man", "bash", "zsh", "fish"] {
            let text = scratch
                .succeeds(&format!("{tool} --generate {what}"))
                .replace("\\-", "-")
                .replace("-l ", "--");
            let missing: Vec<_> = flags.iter().filter(|flag| !text.contains(**flag)).collect();
            assert!(missing.is_empty(), "{tool} --generate {what} lacks {missing:?}");
        }
    }
    assert!(scratch.succeeds("gpucheck --generate man").contains("max\\-temp\\fR"));
    assert!(scratch.succeeds("solve --generate zsh").contains("\n'*:operands"));
    scratch.fails("solve -n 3 --generate man", 2, "cannot be used with");
}

#[test]
fn bash_completes_a_flag() {
    let line = "source <(solve --generate bash); COMP_WORDS=(solve --hi); COMP_CWORD=1; \
        _solve solve --hi solve; echo $COMPREPLY";
    assert_eq!(Scratch::with(&[]).succeeds(line), "--history\n");
}
