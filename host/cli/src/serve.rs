//! `apportion serve`.

mod kubernetes;
mod listen;
mod simulated;

use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use apportion_config::{PolicyConfig, PolicyDirectory};
use apportion_core::Flavors;
use apportion_live::{Options, Server};
use apportion_sim::read;
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::simulated::Simulated;
use crate::runtime;
use crate::terminal::LogFormat;

/// How long requests under way may hold up a stop.
const HTTP_GRACE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder with policies.yaml, queues.yaml and .wasm files, all reloaded when they change
    #[arg(long, value_name = "DIR")]
    policies: PathBuf,
    /// The address of the dashboard, the API and the metrics; port 0 takes a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7420")]
    listen: String,
    /// A file with the token that HTTP clients must show off loopback [default: $APPORTION_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Where to keep usage history and the last good policies and queues
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Play a scenario or a trace in place of a real cluster
    #[arg(long, value_name = "WORKLOAD")]
    simulate: Option<PathBuf>,
    /// Simulated seconds in each real one [default: 1]
    #[arg(long, value_name = "N", requires = "simulate", value_parser = simulated::parse_speed)]
    speed: Option<f64>,
    /// Nodes to use instead of the workload's own
    #[arg(long, value_name = "FILE", requires = "simulate")]
    cluster: Option<PathBuf>,
    /// What names the queue of a trace's job [default: user]
    #[arg(long, value_name = "user|group|none|COLUMN", requires = "simulate")]
    queue_by: Option<String>,
    /// The names of a trace's columns, in order, if it has no header
    #[arg(long, value_name = "NAME,...", requires = "simulate")]
    columns: Option<String>,
    /// How the log on standard error is written
    #[arg(long, value_enum, default_value = "text")]
    pub log_format: LogFormat,
    #[command(flatten)]
    kubernetes: kubernetes::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // From here on, a signal waits until there is a server to stop.
    let signals = tokio.block_on(async {
        anyhow::Ok([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?])
    })?;
    let token = listen::token(arguments.token_file.as_deref())?;
    let listener = listen::bind(&arguments.listen, token.is_some())?;
    let outcome = tokio.block_on(serve_until_stopped(arguments.start()?, listener, token, signals));
    tokio.shutdown_background();
    outcome
}

impl Arguments {
    /// The workload's own queues may rely on the directory's. A bad file is the server's to report.
    fn flavors(&self) -> Option<Flavors> {
        PolicyConfig::read(&self.policies.join(PolicyDirectory::POLICIES_FILE))
            .ok()?
            .settings
            .flavors
    }

    fn start(&self) -> Result<Server> {
        let defaults = Options { state: self.state.clone(), ..Options::new(self.policies.clone()) };
        let runtime = runtime::start(Some(&self.policies), self.state.as_deref())?;
        let Some(path) = &self.simulate else {
            return Server::start(defaults, runtime, |waker, _, reporter| {
                apportion_kube::connect(self.kubernetes.options(), waker, reporter)
            });
        };
        let (cluster, queue_by) = (self.cluster.clone(), self.queue_by.clone());
        let read_options = read::Options {
            cluster,
            queue_by,
            columns: self.columns.clone(),
            ..read::Options::default()
        };
        let read_with = |flavors| {
            let options = read::Options { flavors, ..read_options.clone() };
            read::live_workload(path, &options, defaults.settings.refresh)
        };
        let workload = match (read_with(None), self.flavors()) {
            (Err(_), flavors @ Some(_)) => read_with(flavors)?,
            (workload, _) => workload?,
        };
        let options = Options {
            settings: workload.settings.clone(),
            policies: workload.policies.clone(),
            queues: workload.trees().cloned().collect(),
            ..defaults
        };
        let speed = self.speed.unwrap_or(1.0);
        Server::start(options, runtime, |_, history, reporter| {
            Ok(Box::new(Simulated::new(workload, speed, history, reporter)))
        })
    }
}

async fn serve_until_stopped(
    server: Server,
    listener: TcpListener,
    token: Option<String>,
    [mut terminate, mut interrupt]: [Signal; 2],
) -> Result<()> {
    let (status, stopper, address) = (server.status(), server.stopper(), listener.local_addr()?);
    tracing::info!(%address, "listening on http://{address}");
    let (stop_http, http_must_stop) = tokio::sync::oneshot::channel::<()>();
    let http = apportion_admin::serve(listener, status, token, async { _ = http_must_stop.await });
    let mut http = tokio::spawn(http);
    let mut scheduling = tokio::task::spawn_blocking(|| server.wait());

    let mut served = None;
    tokio::select! {
        _ = terminate.recv() => tracing::info!("stopping on SIGTERM"),
        _ = interrupt.recv() => tracing::info!("stopping on SIGINT"),
        outcome = &mut http => served = Some(outcome),
        outcome = &mut scheduling => return outcome?,
    }
    stopper.stop();
    scheduling.await??;
    drop(stop_http);
    if served.is_none() {
        served = tokio::time::timeout(HTTP_GRACE, http).await.ok();
    }
    served.transpose()?.transpose().context("the HTTP server failed")?;
    tracing::info!("stopped");
    Ok(())
}
