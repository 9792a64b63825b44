//! The dashboard's files, which are compiled into the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};

/// The address, media type and text of each file.
macro_rules! assets {
    ($($media_type:literal: [$($path:literal),* $(,)?]),* $(,)?) => {
        &[$($((
            concat!("/assets/", $path),
            concat!($media_type, "; charset=utf-8"),
            include_str!(concat!("../assets/", $path)),
        )),*),*]
    };
}

const ASSETS: &[(&str, &str, &str)] = assets! {
    "text/javascript": [
        "api.js",
        "chart.js",
        "explanation.js",
        "format.js",
        "main.js",
        "route.js",
        "summary.js",
        "widgets.js",
        "views/devices.js",
        "views/evictions.js",
        "views/jobs.js",
        "views/nodes.js",
        "views/policies.js",
        "views/queue-tree.js",
        "views/queues.js",
        "vendor/lit-html/directive-helpers.js",
        "vendor/lit-html/directive.js",
        "vendor/lit-html/directives/repeat.js",
        "vendor/lit-html/lit-html.js",
        "vendor/uplot/uPlot.esm.js",
    ],
    "text/css": ["style.css", "vendor/uplot/uPlot.min.css"],
    "text/plain": ["vendor/lit-html/LICENSE", "vendor/uplot/LICENSE"],
    "image/svg+xml": ["icon.svg"],
};

/// `/` and `/assets/*`.
pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let page = file("text/html; charset=utf-8", include_str!("../assets/index.html"));
    ASSETS.iter().fold(Router::new().route("/", page), |router, &(address, media_type, text)| {
        router.route(address, file(media_type, text))
    })
}

fn file<S: Clone + Send + Sync + 'static>(
    media_type: &'static str,
    text: &'static str,
) -> MethodRouter<S> {
    get(move || async move { ([(CONTENT_TYPE, media_type)], text) })
}
