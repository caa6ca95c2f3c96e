//! Runs Rust's work on other threads, while the calling thread stays free for Python.
//!
//! The caller runs the user's functions, so that they see its CUDA stream, its autocast and its signals.
//! It also shows progress, and leaves at Ctrl-C whatever the work is in the middle of.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tweedie::kernels::Cancellation;
use tweedie::{Error, Result};

use crate::error::exception;
use crate::progress::{Board, Display};

/// How often a waiting caller looks for signals.
const TICK: Duration = Duration::from_millis(50);
/// How long the caller polls before it sleeps, since waking it takes as long as a small job does.
const POLLING: Duration = Duration::from_micros(200);
/// How long cancelled work is given to remove its partial files.
const GRACE: Duration = Duration::from_millis(300);
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Each call takes a crew for itself, so that calls may nest, and one can be cancelled alone.
static IDLE: Mutex<Vec<Crew>> = Mutex::new(Vec::new());
/// The jobs that are computing now, and so may hold locks.
static AT_WORK: AtomicUsize = AtomicUsize::new(0);
/// The process that the above are about.
static PROCESS: Mutex<u32> = Mutex::new(0);

thread_local!(static CALLER: OnceCell<(Sender<Message>, Board)> = const { OnceCell::new() });

/// It returns any exception that it met.
type Errand = Box<dyn FnOnce(Python, &Cancellation) -> Option<PyErr> + Send>;

enum Message {
    Errand(Errand),
    Done,
}

struct Crew {
    pool: ThreadPool,
    inbox: Receiver<Message>,
    board: Board,
    cancellation: Cancellation,
}

/// Does `job`. If a Python function raised on the way, that exception is the result.
pub fn run<T: Send + 'static>(
    py: Python,
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (mut crew, (reply, outcome)) = (Crew::hire()?, sync_channel(1));
    AT_WORK.fetch_add(1, Ordering::Relaxed);
    crew.pool.spawn(move || {
        let _ = reply.send(catch_unwind(AssertUnwindSafe(job)));
        AT_WORK.fetch_sub(1, Ordering::Relaxed);
        CALLER.with(|caller| caller.get().map(|(sender, _)| sender.send(Message::Done)));
    });
    let raised = match crew.serve(py) {
        Ok(raised) => raised,
        Err(interruption) => {
            crew.cancellation.cancel();
            drop(crew);
            py.detach(move || outcome.recv_timeout(GRACE).is_ok());
            return Err(interruption);
        }
    };
    locked(&IDLE).push(crew);
    match (raised, outcome.recv()) {
        (Some(raised), _) => Err(raised),
        (None, Ok(Ok(result))) => result.map_err(exception),
        _ => Err(PyRuntimeError::new_err("Rust code panicked: its message is on standard error")),
    }
}

/// From inside a job, has the job's caller do `errand`.
pub fn ask_python<T: Send + 'static>(
    errand: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
) -> Result<T> {
    let Some(caller) = CALLER.with(|caller| caller.get().map(|(sender, _)| sender.clone())) else {
        // A model may start threads of its own.
        return Python::attach(|py| errand(py).map_err(|error| Error::model(error.to_string())));
    };
    let (reply, answer) = sync_channel(1);
    let _ = caller.send(Message::Errand(Box::new(move |py, cancellation| {
        let result = errand(py);
        let raised = result.as_ref().err().map(|error| error.clone_ref(py));
        if raised.as_ref().is_some_and(|error| is_interruption(py, error)) {
            cancellation.cancel();
        }
        let _ = reply.send(result.map_err(|error| Error::model(error.to_string())));
        raised
    })));
    let answer = answer.recv();
    Cancellation::checkpoint();
    answer.map_err(Error::model)?
}

/// Such as `KeyboardInterrupt` and `SystemExit`, which no sweep goes on after.
fn is_interruption(py: Python, error: &PyErr) -> bool {
    !error.is_instance_of::<PyException>(py)
}

/// Where the job that this thread works on lists its tasks.
pub fn board() -> Board {
    CALLER.with(|caller| caller.get().map(|(_, board)| board.clone())).unwrap_or_default()
}

impl Crew {
    fn hire() -> PyResult<Self> {
        let mut process = locked(&PROCESS);
        if *process != std::process::id() {
            if AT_WORK.load(Ordering::Relaxed) > 0 {
                return Err(PyRuntimeError::new_err(
                    "this process was forked while another thread was in a call to Tweedie: fork between calls",
                ));
            }
            // Threads do not survive a fork, and dismissing them could wait on their locks.
            locked(&IDLE).drain(..).for_each(std::mem::forget);
            *process = std::process::id();
        }
        locked(&IDLE).pop().map_or_else(Self::new, Ok)
    }

    fn new() -> PyResult<Self> {
        let ((sender, inbox), board, cancellation) =
            (channel(), Board::default(), Cancellation::default());
        let (caller, obeyed) = ((sender, board.clone()), cancellation.clone());
        let pool = ThreadPoolBuilder::new().stack_size(STACK_BYTES).start_handler(move |_| {
            obeyed.obey();
            CALLER.with(|own| drop(own.set(caller.clone())));
        });
        let pool = pool.build().map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        Ok(Self { pool, inbox, board, cancellation })
    }

    /// Runs errands until the job is done, and returns the first exception among them.
    fn serve(&mut self, py: Python) -> PyResult<Option<PyErr>> {
        let (mut display, mut first) = (Display::new(py), None);
        loop {
            let inbox = &mut self.inbox;
            match py.detach(move || receive(inbox)) {
                Some(Message::Done) => return Ok(first),
                Some(Message::Errand(errand)) => {
                    // The job is waiting, so the errand may fork, as a DataLoader does.
                    AT_WORK.fetch_sub(1, Ordering::Relaxed);
                    let exit = StopAtExit;
                    let raised = errand(py, &self.cancellation);
                    std::mem::forget(exit);
                    AT_WORK.fetch_add(1, Ordering::Relaxed);
                    match raised {
                        Some(error) if is_interruption(py, &error) => return Err(error),
                        raised => first = first.or(raised),
                    }
                }
                None => {}
            }
            py.check_signals()?;
            display.show(&self.board)?;
        }
    }
}

/// As Python before 3.14 exits, it ends its daemon threads by unwinding them. Unwinding on through Rust
/// would abort the process, so such a thread stops here, as in later versions.
struct StopAtExit;

impl Drop for StopAtExit {
    fn drop(&mut self) {
        while !std::thread::panicking() {
            std::thread::park();
        }
    }
}

fn receive(inbox: &Receiver<Message>) -> Option<Message> {
    let start = Instant::now();
    while start.elapsed() < POLLING {
        match inbox.try_recv() {
            Ok(message) => return Some(message),
            Err(_) => std::thread::yield_now(),
        }
    }
    inbox.recv_timeout(TICK).ok()
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
