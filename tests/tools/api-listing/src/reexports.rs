//! Makes rustdoc's JSON describe a crate as its users see it.
//!
//! rustdoc leaves out the items that a crate re-exports from another crate, and names the private
//! module that defines each item. Neither should show in the listing, so that code can move freely.

use std::collections::HashMap;

use serde_json::{Value, json};

/// Added to a dependency's item ids, so that they differ from those of the crate that uses it.
const ID_OFFSET: u64 = 1 << 24;

/// Copies the items of `dependency` into `krate`, whose `pub use` lines then lead to them.
pub fn inline(krate: &mut Value, dependency: &Value) {
    // Each file numbers items its own way. An item's kind and defining path are the same in both.
    let key = |summary: &Value| format!("{} {}", summary["kind"], summary["path"]);
    let known: HashMap<String, u64> = entries(&krate["paths"])
        .map(|(id, summary)| (key(summary), id))
        .collect();
    let renumber = |id: u64| {
        let summary = &dependency["paths"][id.to_string()];
        known.get(&key(summary)).copied().unwrap_or(id + ID_OFFSET)
    };

    let own_impls = impls_by_type(krate);
    for (id, summary) in entries(&dependency["paths"]) {
        krate["paths"][renumber(id).to_string()] = summary.clone();
    }
    for (id, item) in entries(&dependency["index"]) {
        let (id, mut item) = (renumber(id), item.clone());
        item["id"] = id.into();
        // Every number below `inner` is an id.
        visit(&mut item["inner"], &mut |value| {
            if let Some(id) = value.as_u64() {
                *value = renumber(id).into();
            }
        });
        // `impl From<DriverError> for Error` stands under both types, as it would within one crate.
        for kind in ["struct", "enum", "union"] {
            if let Some(Value::Array(impls)) = item.pointer_mut(&format!("/inner/{kind}/impls")) {
                let own = own_impls.iter().filter(|(ty, _)| *ty == id);
                impls.extend(own.map(|&(_, block)| json!(block)));
            }
        }
        krate["index"][id.to_string()] = item;
    }
}

/// Names each item of ours `private::Name`. `public-api` uses that name only if no public path leads
/// to the item, as for the supertrait that seals a trait.
pub fn hide_private_modules(krate: &mut Value) {
    let mut paths = krate["paths"].take();
    for summary in paths
        .as_object_mut()
        .into_iter()
        .flat_map(|it| it.values_mut())
    {
        if let Some([root, .., name]) = summary["path"].as_array().map(Vec::as_slice)
            && root.as_str().is_some_and(|it| it.starts_with("cudakit"))
        {
            summary["path"] = json!([root, "private", name]);
        }
    }
    // An item that `paths` lacks would be printed as the source spells it.
    visit(&mut krate["index"], &mut |value| {
        if let (Some(id), Some(spelling)) = (value["id"].as_u64(), value["path"].as_str())
            && paths[id.to_string()].is_null()
            && let Some(name) = spelling.rsplit("::").next()
        {
            value["path"] = format!("private::{name}").into();
        }
    });
    krate["paths"] = paths;
}

/// The id of a type and the id of an `impl`, for each type that an `impl` is for or gives its trait.
fn impls_by_type(krate: &Value) -> Vec<(u64, u64)> {
    let mut pairs = Vec::new();
    for (id, item) in entries(&krate["index"]) {
        let block = &item["inner"]["impl"];
        let arguments = block["trait"]["args"]["angle_bracketed"]["args"].as_array();
        let arguments = arguments.into_iter().flatten().map(|it| &it["type"]);
        let types = arguments.chain([&block["for"]]);
        pairs.extend(types.filter_map(|it| Some((it["resolved_path"]["id"].as_u64()?, id))));
    }
    pairs
}

/// The entries of `index` or `paths`, whose keys are ids.
fn entries(table: &Value) -> impl Iterator<Item = (u64, &Value)> {
    let entries = table.as_object().into_iter().flatten();
    entries.filter_map(|(id, entry)| Some((id.parse().ok()?, entry)))
}

/// Calls `change` on `value` and on every value inside it.
fn visit(value: &mut Value, change: &mut impl FnMut(&mut Value)) {
    change(value);
    match value {
        Value::Array(values) => values.iter_mut().for_each(|it| visit(it, change)),
        Value::Object(fields) => fields.values_mut().for_each(|it| visit(it, change)),
        _ => {}
    }
}
