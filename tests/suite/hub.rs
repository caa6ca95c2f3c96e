//! Hugging Face ids, against a server on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::networks::{denoise, unet, with_networks};
use crate::support::{Sandbox, fixture};

/// The head of each request so far, in lower case.
type Requests = Arc<Mutex<Vec<String>>>;

/// Serves the fixture pipeline as `some/model`, as a host or as a proxy. `refuse` may give a status
/// for a request, from its head and its number.
fn serve(refuse: fn(&str, usize) -> Option<u16>) -> (String, Requests) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Requests::default());
    let (url, log) = (format!("http://{}", listener.local_addr().unwrap()), requests.clone());
    let head_of = |stream: &mut dyn Read| {
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n").to_lowercase()
    };
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let mut head = head_of(&mut stream);
            if head.starts_with("connect") {
                write!(stream, "HTTP/1.1 200 -\r\n\r\n").unwrap();
                head = head_of(&mut stream);
            }
            let name = head.split(' ').nth(1).unwrap().split_once("/some/model/resolve/main/");
            let file = name
                .and_then(|(_, name)| fs::read(fixture(&format!("networks/pipeline/{name}"))).ok());
            let mut log = log.lock().unwrap();
            let (status, body) = match (refuse(&head, log.len()), file) {
                (None, Some(body)) => (200, body),
                (status, _) => (status.unwrap_or(404), Vec::new()),
            };
            log.push(head);
            write!(stream, "HTTP/1.1 {status} -\r\nContent-Length: {}\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    (url, requests)
}

fn assert_loads(sandbox: &Sandbox) {
    let [found, expected] = ["some/model", "networks/pipeline"]
        .map(|path| denoise(sandbox, &unet("pipeline", path), "pipeline", 500));
    assert_eq!(found, expected);
}

fn run(id: &str) -> String {
    format!("run {}", unet("pipeline", id))
}

#[test]
fn a_model_is_downloaded_once_though_the_server_is_busy_at_first() {
    let (url, requests) = serve(|_, number| (number < 2).then_some(503));
    let sandbox = with_networks().with("HF_ENDPOINT", &url);
    assert_loads(&sandbox);
    requests.lock().unwrap().clear();
    assert_loads(&sandbox);
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn a_refusal_gives_its_status_and_a_token_lifts_it() {
    let (url, _) = serve(|head, _| (!head.contains("authorization: bearer secret")).then_some(401));
    let sandbox = || with_networks().with("HF_ENDPOINT", &url);
    sandbox().refuses(&run("some/model"), &["some/model", "401", "HF_TOKEN"]);
    sandbox().with("HF_TOKEN", "secret").refuses(&run("no/model"), &["no/model", "neither", "404"]);
    assert_loads(&sandbox().with("HF_TOKEN", "secret"));
    let logged_in = sandbox();
    logged_in.write("huggingface/token", "secret\n");
    assert_loads(&logged_in);
}

#[test]
fn a_scheduler_that_is_refused_is_not_taken_for_absent() {
    let (url, _) = serve(|head, _| head.contains("scheduler").then_some(403));
    with_networks().with("HF_ENDPOINT", &url).refuses(&run("some/model"), &["403", "scheduler"]);
}

#[test]
fn the_cache_of_the_python_library_serves_with_no_request() {
    let (url, requests) = serve(|_, _| None);
    for offline in ["1", "0"] {
        let sandbox = with_networks().with("HF_ENDPOINT", &url).with("HF_HUB_OFFLINE", offline);
        if offline == "1" {
            sandbox.refuses(&run("some/model"), &["HF_HUB_OFFLINE"]);
        }
        let model = sandbox
            .write("huggingface/hub/models--some--model/refs/main", "abc")
            .with_file_name("..");
        fs::create_dir(model.join("snapshots")).unwrap();
        fs::rename(sandbox.path("networks/pipeline"), model.join("snapshots/abc")).unwrap();
        sandbox.bring("networks/pipeline");
        assert_loads(&sandbox);
    }
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn a_socks_all_proxy_does_not_hide_the_proxy_for_the_scheme() {
    let ((proxy, _), (other, requests)) = (serve(|_, _| None), serve(|_, _| Some(400)));
    let socks = other.replace("http", "socks5");
    let sandbox = with_networks().with("HF_ENDPOINT", &other).with("all_proxy", &socks);
    assert_loads(
        &sandbox
            .with("https_proxy", &proxy)
            .with("http_proxy", &proxy)
            .with("no_proxy", "")
            .with("NO_PROXY", ""),
    );
    assert!(requests.lock().unwrap().is_empty());
}
