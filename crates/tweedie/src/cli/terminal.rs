use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tweedie_data::{Progress, Task};

/// Notes and progress bars on standard error. Bars show only on a terminal.
pub struct Terminal;

impl Progress for Terminal {
    fn note(&self, text: &str) {
        eprintln!("note: {text}");
    }

    fn start(&self, label: &str, total: u64) -> Box<dyn Task> {
        let style = ProgressStyle::with_template("{msg} [{wide_bar}] {percent:>3}%, {eta} left");
        let style = style.expect("the template is valid").progress_chars("=> ");
        let bar = ProgressBar::new(total).with_style(style).with_message(label.to_owned());
        Box::new(Bar(bar.with_finish(ProgressFinish::AndClear)))
    }
}

struct Bar(ProgressBar);

impl Task for Bar {
    fn advance(&self, units: u64) {
        self.0.inc(units);
    }
}
