//! Generated bindings. Each export has a world of its own, so a policy can combine any of them.

pub mod plugin {
    wit_bindgen::generate!({
        path: "wit/0.1.0",
        inline: "package apportion:sdk-plugin;
            world plugin-part {
                import apportion:policy/host@0.1.0;
                export apportion:policy/plugin@0.1.0;
            }",
        world: "apportion:sdk-plugin/plugin-part",
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_plugin",
    });
}

pub mod fairness {
    wit_bindgen::generate!({
        path: "wit/0.1.0",
        inline: "package apportion:sdk-fairness; world fairness-part { export apportion:policy/fairness@0.1.0; }",
        world: "apportion:sdk-fairness/fairness-part",
        with: { "apportion:policy/types@0.1.0": crate::bindings::plugin::apportion::policy::types },
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_fairness",
    });
}

pub mod shares {
    wit_bindgen::generate!({
        path: "wit/0.1.0",
        inline: "package apportion:sdk-shares; world shares-part { export apportion:policy/shares@0.1.0; }",
        world: "apportion:sdk-shares/shares-part",
        with: { "apportion:policy/types@0.1.0": crate::bindings::plugin::apportion::policy::types },
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_shares",
    });
}

pub mod vcores {
    wit_bindgen::generate!({
        path: "wit/0.1.0",
        inline: "package apportion:sdk-vcores; world vcores-part { export apportion:policy/vcores@0.1.0; }",
        world: "apportion:sdk-vcores/vcores-part",
        with: { "apportion:policy/types@0.1.0": crate::bindings::plugin::apportion::policy::types },
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_vcores",
    });
}

pub mod victims {
    wit_bindgen::generate!({
        path: "wit/0.1.0",
        inline: "package apportion:sdk-victims; world victims-part { export apportion:policy/victims@0.1.0; }",
        world: "apportion:sdk-victims/victims-part",
        with: { "apportion:policy/types@0.1.0": crate::bindings::plugin::apportion::policy::types },
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_victims",
    });
}

pub mod victim_inputs {
    wit_bindgen::generate!({
        path: "wit/0.1.0",
        inline: "package apportion:sdk-victim-inputs;
            world victim-inputs-part { export apportion:policy/victim-inputs@0.1.0; }",
        world: "apportion:sdk-victim-inputs/victim-inputs-part",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_victim_inputs",
    });
}

pub mod placement {
    wit_bindgen::generate!({
        path: ["wit/0.1.0", "wit/placement-0.1.0"],
        inline: "package apportion:sdk-placement;
            world placement-part {
                import apportion:placement/demand@0.1.0;
                export apportion:placement/placement@0.1.0;
            }",
        world: "apportion:sdk-placement/placement-part",
        with: { "apportion:policy/types@0.1.0": crate::bindings::plugin::apportion::policy::types },
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_placement",
    });
}

pub mod ledger {
    wit_bindgen::generate!({
        path: ["wit/0.1.0", "wit/ledger-0.1.0"],
        inline: "package apportion:sdk-ledger;
            world ledger-part { export apportion:ledger/ledger@0.1.0; }",
        world: "apportion:sdk-ledger/ledger-part",
        with: { "apportion:policy/types@0.1.0": crate::bindings::plugin::apportion::policy::types },
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_ledger",
    });
}

/// A component imports only those of these that it calls.
pub mod extras {
    wit_bindgen::generate!({
        path: ["wit/0.1.0", "wit/ledger-0.1.0", "wit/words-0.1.0", "wit/run-0.1.0", "wit/order-0.1.0"],
        inline: "package apportion:sdk-extras;
            world extras-part {
                import apportion:ledger/balances@0.1.0;
                import apportion:words/words@0.1.0;
                import apportion:run/run@0.1.0;
            import apportion:order/order@0.1.0;
            }",
        world: "apportion:sdk-extras/extras-part",
        with: { "apportion:policy/types@0.1.0": crate::bindings::plugin::apportion::policy::types },
        generate_all,
    });
}
