//! Builds policy components from a few lines of WAT.
//!
//! Function bodies may call what `guest.wat` defines, and a `"quoted"` text in one stands for its
//! address and length.

use std::collections::BTreeMap;

use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

const POLICY_WIT: &str = include_str!("../../wit/0.1.0/policy.wit");
const PLACEMENT_WIT: &str = include_str!("../../wit/placement-0.1.0/placement.wit");
const EXTRA_WITS: [&str; 4] = [
    include_str!("../../wit/ledger-0.1.0/ledger.wit"),
    include_str!("../../wit/words-0.1.0/words.wit"),
    include_str!("../../wit/run-0.1.0/run.wit"),
    include_str!("../../wit/order-0.1.0/order.wit"),
];
const OUTSIDE_WIT: &str = include_str!("outside.wit");
const PRELUDE: &str = include_str!("guest.wat");
const VERSION: &str = "0.1.0";
const TEXTS_ADDRESS: usize = 1024;

pub const NEEDS_CLOCK: u8 = 1 << 2;

/// An endless loop whose turns cost fuel but next to no time, so that fuel always runs out first.
pub fn spin() -> String {
    format!("(loop $spin {} (br $spin))", "(drop (i32.const 0))".repeat(100))
}

/// A section to append to a component: a module with that much data, which is compiled but never run.
pub fn ballast(bytes: usize) -> Vec<u8> {
    let module = wat::parse_str(format!(r#"(module (data "{}"))"#, "x".repeat(bytes))).unwrap();
    // Its length, in the five bytes that LEB128 allows.
    let length = [0, 7, 14, 21].map(|shift| (module.len() >> shift) as u8 | 0x80);
    const CORE_MODULE: u8 = 1;
    [&[CORE_MODULE][..], &length, &[0], &module].concat()
}

/// Until told otherwise, a fairness policy that gives everyone the same place.
#[derive(Clone)]
pub struct Guest {
    name: String,
    version: String,
    needs: u8,
    on_configure: String,
    /// Each interface with the core module's import from it.
    imports: Vec<(String, String)>,
    /// The core functions of each interface.
    exports: BTreeMap<&'static str, String>,
    definitions: String,
}

impl Guest {
    pub fn named(name: &str) -> Self {
        let guest = Self {
            name: name.to_owned(),
            version: VERSION.to_owned(),
            needs: 0,
            on_configure: String::new(),
            imports: Vec::new(),
            exports: BTreeMap::new(),
            definitions: String::new(),
        };
        guest.rank_each("")
    }

    pub fn for_interface_version(self, version: &str) -> Self {
        Self { version: version.to_owned(), ..self }
    }

    pub fn needs(self, needs: u8) -> Self {
        Self { needs, ..self }
    }

    /// Imports a function of `outside.wit`. `declaration` is its core name and type.
    pub fn import(mut self, interface: &str, function: &str, declaration: &str) -> Self {
        let import = format!(r#"(import "{interface}" "{function}" (func {declaration}))"#);
        self.imports.push((interface.to_owned(), import));
        self
    }

    /// Adds functions, globals, tables or memories.
    pub fn define(mut self, wat: &str) -> Self {
        self.definitions += wat;
        self
    }

    pub fn on_start(self, body: &str) -> Self {
        self.define(&format!("(func $start {body}) (start $start)"))
    }

    /// Runs before the manifest is returned, with `$settings` and `$count`.
    pub fn on_configure(self, body: &str) -> Self {
        Self { on_configure: body.to_owned(), ..self }
    }

    /// Gets `$items` and `$count`, and returns a `$list`.
    pub fn rank(self, body: &str) -> Self {
        self.export("fairness", function("fairness", "rank", LIST, body))
    }

    /// Runs for each claimant at `$item`, to fill in the zeroed place at `$answer`.
    pub fn rank_each(self, body: &str) -> Self {
        self.rank(&for_each(88, 32, body))
    }

    /// Ranks by an `f64` expression of the claimant at `$item`.
    pub fn rank_by(self, key: &str) -> Self {
        self.rank_each(&format!("(f64.store offset=8 (local.get $answer) {key})"))
    }

    /// Runs for each queue at `$item`, to fill in the empty list at `$answer`.
    pub fn divide_each(self, body: &str) -> Self {
        self.export("shares", function("shares", "divide", LIST, &for_each(88, 8, body)))
    }

    /// Gets `$elapsed`, and runs for each entry at `$item`, to fill in the empty list at `$answer`.
    pub fn settle_each(self, interval: f64, body: &str) -> Self {
        let name = format!("{}#interval", qualified("ledger"));
        let interval = format!("(func (export `{name}`) (result f64) (f64.const {interval:e}))");
        let parameters = format!("(param $elapsed f64) {LIST}");
        let settle = function("ledger", "settle", &parameters, &for_each(112, 8, body));
        self.export("ledger", interval + &settle)
    }

    /// `capacity` gets a processor's fields. `fit_each` gets a request's, and runs for each
    /// processor at `$item`, to fill in the `none` at `$answer`.
    pub fn vcores(self, capacity: &str, fit_each: &str) -> Self {
        let capacity = format!(
            "(func (export `apportion:policy/vcores@{VERSION}#capacity`) (param $node i64)
                (param $cores f64) (param $threads i32) (param $speed f64) (result f64) {capacity})"
        );
        let parameters =
            format!("(param $vcores f64) (param $has_threads i32) (param $threads i32) {LIST}");
        let fit = function("vcores", "fit", &parameters, &for_each(32, 24, fit_each));
        self.export("vcores", capacity + &fit)
    }

    /// Gets `$asking`, and runs for each candidate at `$item`, to fill in the `none` at `$answer`.
    pub fn assess_each(self, body: &str) -> Self {
        self.assess(&for_each(104, 24, body))
    }

    /// Gets `$asking`, `$items` and `$count`, and returns a `$list`.
    pub fn assess(self, body: &str) -> Self {
        // So many parameters come through memory, with the list after the asking task.
        let parameters = "(param $asking i32)";
        let body = format!(
            "(local $items i32) (local $count i32)
            (local.set $items (i32.load offset=104 (local.get $asking)))
            (local.set $count (i32.load offset=108 (local.get $asking)))
            {body}"
        );
        self.export("victims", function("victims", "assess", parameters, &body))
    }

    /// `body` leaves the flags of `victim-inputs`: 1 for `asking`, 2 for `queue-excess`.
    pub fn reads(self, body: &str) -> Self {
        let name = format!("apportion:policy/victim-inputs@{VERSION}#reads");
        self.export("victim-inputs", format!("(func (export `{name}`) (result i32) {body})"))
    }

    /// Gets the request's `$amounts` and `$edition`, and runs for each node at `$item`, to fill in
    /// the `none` at `$answer`.
    pub fn score_each(self, body: &str) -> Self {
        self.score(&for_each(40, 16, body))
    }

    /// Scores by an `f64` expression of the node at `$item`.
    pub fn score_by(self, score: &str) -> Self {
        self.score_each(&format!(
            "(i32.store8 (local.get $answer) (i32.const 1))
            (f64.store offset=8 (local.get $answer) {score})"
        ))
    }

    /// Gets `$amounts`, `$edition`, `$items` and `$count`, and returns a `$list`.
    pub fn score(self, body: &str) -> Self {
        let parameters = format!("(param $amounts i32) (param i32) (param $edition i64) {LIST}");
        self.export("placement", function("placement", "score", &parameters, body))
    }

    /// Defines `$sleep`, which takes nanoseconds.
    pub fn with_sleep(self) -> Self {
        let clock = "wasi:clocks/monotonic-clock@0.2.3";
        self.import(clock, "subscribe-duration", "$timer (param i64) (result i32)")
            .import("wasi:io/poll@0.2.3", "[method]pollable.block", "$block (param i32)")
            .define("(func $sleep (param i64) (call $block (call $timer (local.get 0))))")
    }

    /// Defines `$print`, which writes a text to `stdout` or `stderr`.
    pub fn with_print(self, stream: &str) -> Self {
        let (interface, open) = (format!("wasi:cli/{stream}@0.2.3"), format!("get-{stream}"));
        let write = "[method]output-stream.blocking-write-and-flush";
        self.import(&interface, &open, "$open (result i32)")
            .import("wasi:io/streams@0.2.3", write, "$write (param i32 i32 i32 i32)")
            .define(
                "(func $print (param i32 i32)
                    (call $write (call $open) (local.get 0) (local.get 1) (i32.const 0)))",
            )
    }

    pub fn without(mut self, interface: &str) -> Self {
        self.exports.remove(interface);
        self
    }

    pub fn build(&self) -> Vec<u8> {
        let versioned = |text: &str| text.replace(VERSION, &self.version);
        let mut resolve = Resolve::default();
        resolve.push_str("policy.wit", &versioned(POLICY_WIT)).unwrap();
        resolve.push_str("placement.wit", &versioned(PLACEMENT_WIT)).unwrap();
        for extra in EXTRA_WITS {
            resolve.push_str("extra.wit", &versioned(extra)).unwrap();
        }
        let package = resolve.push_str("guest.wit", &versioned(&self.world())).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        let mut module = wat::parse_str(versioned(&self.module())).unwrap();
        let encoding = StringEncoding::UTF8;
        wit_component::embed_component_metadata(&mut module, &resolve, world, encoding, false)
            .unwrap();
        ComponentEncoder::default().validate(true).module(&module).unwrap().encode().unwrap()
    }

    fn export(mut self, interface: &'static str, functions: String) -> Self {
        self.exports.insert(interface, functions);
        self
    }

    fn world(&self) -> String {
        let mut items = vec![format!("import {};", qualified("host"))];
        items.extend(self.imports.iter().map(|(interface, _)| format!("import {interface};")));
        let exports = self.exports.keys().copied().chain(["plugin"]);
        items.extend(exports.map(|interface| format!("export {};", qualified(interface))));
        items.sort();
        items.dedup();
        format!("package test:guest;\nworld guest {{ {} }}\n{OUTSIDE_WIT}", items.join(" "))
    }

    fn module(&self) -> String {
        let Self { name, needs, on_configure, definitions, .. } = self;
        let configure = function(
            "plugin",
            "configure",
            "(param $settings i32) (param $count i32)",
            &format!(r#"{on_configure} (call $manifest "{name}" (i32.const {needs}))"#),
        );
        let exports: String = self.exports.values().map(String::as_str).collect();
        let imports: String = self.imports.iter().map(|(_, import)| import.as_str()).collect();
        let code = with_texts_in_memory(&format!("{configure}{exports}{definitions}"));
        format!("(module {imports}\n{PRELUDE}\n{})", code.replace('`', "\""))
    }
}

const LIST: &str = "(param $items i32) (param $count i32)";

fn qualified(interface: &str) -> String {
    let package = if matches!(interface, "placement" | "ledger") { interface } else { "policy" };
    format!("apportion:{package}/{interface}@{VERSION}")
}

/// An export that answers through memory, which is all freed once the host has read it.
/// Backquotes keep its names from being taken for texts.
fn function(interface: &str, name: &str, parameters: &str, body: &str) -> String {
    let name = format!("{}#{name}", qualified(interface));
    format!(
        "(func (export `{name}`) {parameters} (result i32)
            (local $item i32) (local $answer i32) (local $answers i32) (local $index i32)
            (local $scratch i32) {body})
        (func (export `cabi_post_{name}`) (param i32) (call $free_all))"
    )
}

fn for_each(item_bytes: usize, answer_bytes: usize, body: &str) -> String {
    let at = |list, bytes| {
        format!("(i32.add (local.get {list}) (i32.mul (local.get $index) (i32.const {bytes})))")
    };
    let (item, answer) = (at("$items", item_bytes), at("$answers", answer_bytes));
    format!(
        "(local.set $answers (call $alloc (i32.mul (local.get $count) (i32.const {answer_bytes}))))
        (block $done (loop $next
            (br_if $done (i32.eq (local.get $index) (local.get $count)))
            (local.set $item {item})
            (local.set $answer {answer})
            {body}
            (local.set $index (i32.add (local.get $index) (i32.const 1)))
            (br $next)))
        (call $list (local.get $answers) (local.get $count))"
    )
}

fn with_texts_in_memory(code: &str) -> String {
    let (mut rewritten, mut texts) = (String::new(), String::new());
    for (index, piece) in code.split('"').enumerate() {
        if index % 2 == 0 {
            rewritten += piece;
        } else {
            let address = TEXTS_ADDRESS + texts.len();
            rewritten += &format!("(i32.const {address}) (i32.const {})", piece.len());
            texts += piece;
        }
    }
    let escaped: String = texts.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    format!("{rewritten} (data (i32.const {TEXTS_ADDRESS}) `{escaped}`)")
}
