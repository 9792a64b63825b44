//! Times one scheduler on one shape, on a control plane of its own.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use apportion_tests::control_plane::{self, ControlPlane, pod_path};
use apportion_tests::devices;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use ureq::http::Request;

use crate::shapes::{POD_CORES, Shape, TIMED, churn_once};
use crate::support::pods::node_name;
use crate::support::process::usage;

const BARE_BINDS_AT_ONCE: usize = 64;
const CHURN_PAUSE: Duration = Duration::from_millis(100);

/// kube-scheduler drops events when it falls behind, so silence ends the wait for them.
const SILENCE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(120);

const KUBE_SCHEDULER: &str = "
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: admin.kubeconfig, qps: 100000, burst: 100000}
leaderElection: {leaderElect: false}
profiles: [{schedulerName: apportion}]
";

pub struct Figures {
    /// Pods a second, from the first bind to the last.
    pub binding: f64,
    /// The same, up to the last bind or event.
    pub with_events: f64,
    /// From the scheduler's start, since it may have much to write before its first bind.
    pub overall: f64,
    pub processor_seconds: f64,
    pub peak_mebibytes: f64,
    pub is_honoured: bool,
}

/// When each thing that a watch was waiting for came.
type Arrivals = JoinHandle<Result<Vec<Instant>>>;

pub fn apportion(shape: Shape) -> Result<Figures> {
    let (figures, events) = contest(shape, |cluster| {
        let server = cluster.schedule(&[]);
        (server.id(), server)
    })?;
    ensure!(events == shape.pods(), "Apportion wrote {events} events for {} pods", shape.pods());
    ensure!(figures.is_honoured, "Apportion did not honour the pods' rule");
    Ok(figures)
}

pub fn kube_scheduler(shape: Shape) -> Result<Figures> {
    let (figures, _) = contest(shape, |cluster| {
        cluster.folder.put("scheduler.yaml", KUBE_SCHEDULER);
        let flags = "--config=scheduler.yaml --secure-port=0";
        let process = control_plane::spawn(&cluster.folder, "kube-scheduler", flags);
        (process.0.id(), process)
    })?;
    Ok(figures)
}

/// `start` returns the scheduler's process id, and what keeps it alive. With how many events came.
fn contest<T>(
    shape: Shape,
    start: impl FnOnce(&ControlPlane) -> (u32, T),
) -> Result<(Figures, usize)> {
    let cluster = shape.load();
    let binds = watch_binds(&cluster, shape);
    let events = watch(&cluster, "events?fieldSelector=reason%3DScheduled".into(), shape.pods());
    let began = Instant::now();
    let (process, _alive) = start(&cluster);
    for round in (0..).take_while(|_| shape == Shape::Churn && !binds.is_finished()) {
        churn_once(&cluster, round);
        std::thread::sleep(CHURN_PAUSE);
    }
    let binds = cluster.runtime.block_on(binds)??;
    let events = cluster.runtime.block_on(events)??;
    let (processor_seconds, peak_mebibytes) = usage(process)?;
    let last = *binds.last().max(events.last()).context("nothing was bound")?;
    let figures = Figures {
        is_honoured: check(&cluster, shape)?,
        binding: rate(shape, &binds, None)?,
        with_events: rate(shape, &binds, Some(last))?,
        overall: binds.len() as f64 / (binds[binds.len() - 1] - began).as_secs_f64(),
        processor_seconds,
        peak_mebibytes,
    };
    Ok((figures, events.len()))
}

/// It decides nothing, watches nothing and writes no events.
pub fn bare_client() -> Result<f64> {
    let shape = Shape::Basic;
    let cluster = shape.load();
    let (binds, client) = (watch_binds(&cluster, shape), &cluster.client());
    let bind = |index: usize| async move {
        let (name, node) = (format!("pod-{index}"), node_name(index % shape.nodes()));
        let binding = json!({"metadata": {"name": name}, "target": {"kind": "Node", "name": node}});
        let request =
            Request::post(pod_path(&name) + "/binding").header("content-type", "application/json");
        client.request_text(request.body(binding.to_string().into_bytes())?).await?;
        anyhow::Ok(())
    };
    let pods = futures::stream::iter(0..shape.pods()).map(Ok);
    cluster.runtime.block_on(pods.try_for_each_concurrent(BARE_BINDS_AT_ONCE, bind))?;
    let binds = cluster.runtime.block_on(binds)??;
    check(&cluster, shape)?;
    rate(shape, &binds, None)
}

fn watch_binds(cluster: &ControlPlane, shape: Shape) -> Arrivals {
    let query = format!("pods?fieldSelector=spec.nodeName!%3D&labelSelector=app%3D{TIMED}");
    watch(cluster, query, shape.pods())
}

fn watch(cluster: &ControlPlane, query: String, expected: usize) -> Arrivals {
    let client = cluster.client();
    cluster.runtime.spawn(async move {
        let (mut arrivals, mut last) = (Vec::new(), "null".to_owned());
        // The API server ends a watch that falls behind, and it is then resumed.
        loop {
            let seen: Value = serde_json::from_str(&last)?;
            let version = seen["object"]["metadata"]["resourceVersion"].as_str().unwrap_or("0");
            let path = format!("/api/v1/{query}&watch=1&resourceVersion={version}");
            let stream = client.request_stream(Request::get(path).body(Vec::new())?).await?;
            let mut lines = std::pin::pin!(stream.lines());
            loop {
                let patience = if arrivals.is_empty() { PATIENCE } else { SILENCE };
                last = match tokio::time::timeout(patience, lines.next()).await {
                    Ok(Some(line)) => line?,
                    Ok(None) => break,
                    Err(_) => return Ok(arrivals),
                };
                ensure!(!last.starts_with(r#"{"type":"ERROR""#), "a watch failed: {last}");
                arrivals.extend(last.starts_with(r#"{"type":"ADDED""#).then(Instant::now));
                if arrivals.len() == expected {
                    return Ok(arrivals);
                }
            }
        }
    })
}

fn rate(shape: Shape, binds: &[Instant], until: Option<Instant>) -> Result<f64> {
    let pods = shape.pods();
    ensure!(binds.len() == pods, "only {} binds of {pods} were seen", binds.len());
    Ok(pods as f64 / (until.unwrap_or(binds[pods - 1]) - binds[0]).as_secs_f64())
}

/// A run counts only if no node is overfilled. Returns whether the pods' rule is honoured.
fn check(cluster: &ControlPlane, shape: Shape) -> Result<bool> {
    let mut pods_on = BTreeMap::<usize, usize>::new();
    for node in cluster.bindings().values() {
        *pods_on.entry(node.trim_start_matches("node-").parse()?).or_default() += 1;
    }
    let most = (shape.node_cores() / POD_CORES) as usize;
    ensure!(pods_on.values().all(|&pods| pods <= most), "a node is overfilled");
    if shape == Shape::Claims {
        let holders = devices::holdings(cluster).values().filter(|it| it.len() == 1).count();
        ensure!(holders == shape.pods(), "a pod has no GPU");
    }
    Ok(shape.is_honoured(&pods_on))
}
