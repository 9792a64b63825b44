//! Writes the interface's reference page from the WIT, so that the two cannot differ.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use wit_parser::{Docs, Interface, Resolve, Type, TypeDefKind, WorldItem, WorldKey};

pub const PAGE: &str = "docs/reference/interface.md";
/// A package comes after those that it uses.
const WIT: [&str; 6] = [
    "wit/0.1.0/policy.wit",
    "wit/placement-0.1.0/placement.wit",
    "wit/ledger-0.1.0/ledger.wit",
    "wit/words-0.1.0/words.wit",
    "wit/run-0.1.0/run.wit",
    "wit/order-0.1.0/order.wit",
];

pub fn page(root: &Path) -> Result<String> {
    let mut resolve = Resolve::default();
    let ids =
        WIT.iter().map(|file| resolve.push_file(root.join(file))).collect::<Result<Vec<_>>>()?;
    let packages = || ids.iter().map(|&id| &resolve.packages[id]);
    let links = packages().zip(WIT).map(|(it, file)| format!("[`{}`](../../{file})", it.name));
    let mut page = format!(
        "# The policy interface\n\n\
         `cargo xtask build-reference` writes this page from {}.\n\
         The [guide](../authors.md) shows how each language spells it.\n\n\
         | World | Exports | Meaning |\n|---|---|---|\n",
        links.collect::<Vec<_>>().join(", ")
    );
    for (name, &world) in packages().flat_map(|it| &it.worlds) {
        let world = &resolve.worlds[world];
        let exports = world.exports.iter().map(|export| match export {
            (WorldKey::Interface(id), WorldItem::Interface { .. }) => {
                let name = resolve.interfaces[*id].name.as_deref().unwrap_or_default();
                Ok(format!("[`{name}`](#{name})"))
            }
            _ => bail!("`{name}` exports something other than a named interface"),
        });
        let exports = exports.collect::<Result<Vec<_>>>()?.join(", ");
        writeln!(page, "| `{name}` | {exports} | {} |", prose(&world.docs, name)?)?;
    }
    for (name, &interface) in packages().flat_map(|it| &it.interfaces) {
        let interface = &resolve.interfaces[interface];
        writeln!(page, "\n## {name}\n\n{}", prose(&interface.docs, name)?)?;
        write_functions(&mut page, &resolve, interface)?;
        write_types(&mut page, &resolve, interface)?;
    }
    Ok(page)
}

fn write_functions(page: &mut String, resolve: &Resolve, interface: &Interface) -> Result<()> {
    if !interface.functions.is_empty() {
        page.push_str("\n| Function | Meaning |\n|---|---|\n");
    }
    for (name, function) in &interface.functions {
        let parameters = (function.params.iter())
            .map(|it| Ok(format!("{}: {}", it.name, spell(resolve, &it.ty)?)))
            .collect::<Result<Vec<_>>>()?;
        let result = function.result.map(|it| spell(resolve, &it)).transpose()?;
        let result = result.map(|it| format!(" -> {it}")).unwrap_or_default();
        let meaning = prose(&function.docs, name)?;
        writeln!(page, "| `{name}({}){result}` | {meaning} |", parameters.join(", "))?;
    }
    Ok(())
}

fn write_types(page: &mut String, resolve: &Resolve, interface: &Interface) -> Result<()> {
    for (name, &id) in &interface.types {
        let definition = &resolve.types[id];
        let (kind, members): (String, Vec<(String, &Docs)>) = match &definition.kind {
            // Taken from another interface with `use`.
            TypeDefKind::Type(Type::Id(_)) => continue,
            TypeDefKind::Type(other) => (spell(resolve, other)?, Vec::new()),
            TypeDefKind::Record(record) => {
                let fields = (record.fields.iter())
                    .map(|it| Ok((format!("{}: {}", it.name, spell(resolve, &it.ty)?), &it.docs)));
                ("record".to_owned(), fields.collect::<Result<_>>()?)
            }
            TypeDefKind::Enum(it) => {
                ("enum".to_owned(), it.cases.iter().map(|it| (it.name.clone(), &it.docs)).collect())
            }
            TypeDefKind::Flags(it) => {
                let flags = it.flags.iter().map(|it| (it.name.clone(), &it.docs));
                ("flags".to_owned(), flags.collect())
            }
            other => bail!("`{name}` is a {}, which the page cannot show", other.as_str()),
        };
        writeln!(page, "\n### `{name}` ({kind})\n\n{}", prose(&definition.docs, name)?)?;
        if !members.is_empty() {
            page.push_str("\n| Member | Meaning |\n|---|---|\n");
        }
        for (member, docs) in members {
            writeln!(page, "| `{member}` | {} |", prose(docs, &member)?)?;
        }
    }
    Ok(())
}

fn prose(docs: &Docs, of: &str) -> Result<String> {
    let text =
        docs.contents.as_deref().with_context(|| format!("`{of}` has no comment in the WIT"))?;
    Ok(text.replace('\n', " "))
}

fn spell(resolve: &Resolve, ty: &Type) -> Result<String> {
    let Type::Id(id) = ty else { return Ok(format!("{ty:?}").to_lowercase()) };
    let definition = &resolve.types[*id];
    let (outer, inner): (&str, Vec<&Type>) = match (&definition.name, &definition.kind) {
        (Some(name), _) => return Ok(name.clone()),
        (_, TypeDefKind::List(item)) => ("list", vec![item]),
        (_, TypeDefKind::Option(item)) => ("option", vec![item]),
        (_, TypeDefKind::Tuple(tuple)) => ("tuple", tuple.types.iter().collect()),
        (_, TypeDefKind::Result(result)) => {
            ("result", result.ok.iter().chain(&result.err).collect())
        }
        (_, other) => bail!("the page cannot show a {}", other.as_str()),
    };
    let inner = inner.into_iter().map(|it| spell(resolve, it)).collect::<Result<Vec<_>>>()?;
    Ok(format!("{outer}<{}>", inner.join(", ")))
}
