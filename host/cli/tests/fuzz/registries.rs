//! References, keys, credentials, and what a registry answers.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use apportion_config::Reference;
use apportion_registry::{Client, TrustedKeys};
use apportion_tests::output::Output;
use sha2::{Digest, Sha256};

use crate::campaign::{files, fuzz, fuzz_slow, fuzz_value};

const COMPONENT: &[u8] = b"\0asm";

/// Serves a registry on the loopback interface, from a request's head. Returns its address.
fn registry(answer: impl Fn(&str) -> (&'static str, Vec<u8>) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // A client that tries TLS first is turned away.
            let mut reader = BufReader::new(&stream);
            if !reader.fill_buf().is_ok_and(|it| it.first().is_some_and(u8::is_ascii_uppercase)) {
                _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
                continue;
            }
            let lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let (status, body) = answer(&Vec::from_iter(lines).join("\n"));
            let length = body.len();
            let head = format!(
                "HTTP/1.1 {status}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
            );
            _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}

#[test]
fn references() {
    let digest = format!("oci://localhost:5000/a/b@sha256:{}", "0f".repeat(32));
    fuzz_value("references", &["oci://registry.example/team/drf:1.2", &digest], |text| {
        let reference = text.parse::<Reference>()?;
        assert!(reference.to_string().parse::<Reference>() == Ok(reference));
        Ok(())
    });
}

#[test]
fn public_keys() {
    let mut samples = files(&["host/cli/tests/fuzz/samples/cosign.pub"]);
    samples.push(format!("The platform team's key, in use since 2026:\n{}", samples[0]));
    fuzz("public keys", samples, |file: &Path| {
        match TrustedKeys::read(&[file.to_owned()]) {
            Ok(keys) => assert!(!keys.accept(&Default::default()), "what nobody signed may run"),
            Err(error) => {
                assert!(format!("{error:#}").contains(file.to_str().unwrap()), "{error:#}");
                return false;
            }
        }
        true
    });
}

#[test]
fn manifests() {
    let served = Arc::new(Mutex::new(Vec::new()));
    let manifest = served.clone();
    let address = registry(move |head| match head.contains("/manifests/") {
        true => ("200 OK", manifest.lock().unwrap().clone()),
        false => ("200 OK", COMPONENT.to_vec()),
    });
    let part = |kind: &str| {
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(COMPONENT)));
        serde_json::json!({"mediaType": kind, "digest": digest, "size": COMPONENT.len()})
    };
    let sample = serde_json::json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": part("application/vnd.wasm.config.v0+json"),
        "layers": [part("application/wasm")],
    });
    let reference: Reference = format!("oci://{address}/policy:1").parse().unwrap();
    fuzz_slow("manifests", 4, vec![format!("{sample:#}")], move |file: &Path| {
        *served.lock().unwrap() = fs::read(file).unwrap();
        let keys = TrustedKeys::read(&[]).unwrap();
        match Client::new(&reference).unwrap().pull(&keys, 1 << 20, None) {
            Ok(component) => assert_eq!(&*component.bytes, COMPONENT),
            Err(error) => {
                assert!(format!("{error:#}").starts_with("oci://"), "{error:#}");
                return false;
            }
        }
        true
    });
}

#[test]
fn docker_configurations() {
    let address = registry(|head| match head.to_lowercase().contains("authorization: basic") {
        true => ("404 Not Found", Vec::new()),
        false => ("401 Unauthorized\r\nwww-authenticate: Basic realm=\"policies\"", Vec::new()),
    });
    let sample = serde_json::json!({"auths": {
        &address: {"username": "reader", "password": "hushhush", "email": ""},
        "registry.example": {"auth": "cmVhZGVyOmh1c2hodXNo"},
    }});
    fuzz_slow("Docker's configuration", 20, vec![format!("{sample:#}")], move |file: &Path| {
        fs::copy(file, file.with_file_name("config.json")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_apportion"));
        command.args(["policy", "pull", &format!("oci://{address}/policy:1"), "-o"]);
        command.arg(file.with_file_name("out.wasm")).env("DOCKER_CONFIG", file.parent().unwrap());
        let Output { status, stderr, .. } = Output::of(&mut command);
        assert!(
            matches!(status, Some(1 | 2)) && stderr.contains("error: "),
            "{status:?}: {stderr}"
        );
        assert!(!stderr.contains("hushhush"), "{stderr}");
        stderr.contains("not found in the registry")
    });
}
