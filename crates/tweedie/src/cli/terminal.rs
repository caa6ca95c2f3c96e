use std::fmt::Write;
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use tweedie_data::{Progress, Task};

/// Notes and progress bars on standard error. Bars show only on a terminal.
pub struct Terminal;

impl Progress for Terminal {
    fn note(&self, text: &str) {
        eprintln!("note: {text}");
    }

    fn start(&self, label: &str, total: u64) -> Box<dyn Task> {
        let template = if total == 0 {
            "{msg}, {elapsed} so far"
        } else {
            "{msg} [{wide_bar}] {percent:>3}%{left}"
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(total)
            .with_style(style.progress_chars("=> ").with_key("left", time_left))
            .with_message(label.to_owned());
        // So that it shows during a slow first unit.
        bar.enable_steady_tick(Duration::from_millis(250));
        Box::new(Bar(bar.with_finish(ProgressFinish::AndClear)))
    }
}

/// Nothing, until there is something to estimate from.
fn time_left(state: &ProgressState, text: &mut dyn Write) {
    if state.pos() > 0 {
        let _ = write!(text, ", {:#} left", HumanDuration(state.eta()));
    }
}

struct Bar(ProgressBar);

impl Task for Bar {
    fn advance(&self, units: u64) {
        self.0.inc(units);
    }
}
