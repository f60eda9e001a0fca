//! `tagwire info --tools`: all that the tool interface describes. It needs no engine.

use std::fmt::{self, Write};

use serde_json::{Value as Json, json};
use tagwire::tool::{self, Call, ControlVariable, Safety, Scope, Value};

pub fn text() -> Result<String, fmt::Error> {
    let mut out = String::from("Control variables\n");
    for it in tool::control_variables() {
        let (kind, default) = (it.value_type.name(), super::shown(it.default_value()));
        let writable = if it.is_writable { ", writable" } else { "" };
        let (scope, category) = (it.scope.name(), it.category.name);
        let facts = format!("{kind}, default {default}, {scope}{writable}, in {category}");
        entry(&mut out, it.name, &facts, it.description)?;
    }
    writeln!(out, "\nPerformance variables")?;
    for it in tool::performance_variables() {
        let when = if it.needs_watch { "while watched" } else { "always" };
        let facts = format!("{}, kept {when}, in {}", it.class.name(), it.category.name);
        entry(&mut out, it.name, &facts, it.description)?;
    }
    writeln!(out, "\nEvents")?;
    for it in tool::event_types() {
        entry(&mut out, it.name, &format!("in {}", it.category.name), it.description)?;
        for field in it.fields {
            let (name, kind) = (field.name, field.value_type.name());
            writeln!(out, "        {name:<10} {kind:<7} {}", field.description)?;
        }
    }
    writeln!(out, "\nCategories")?;
    for it in tool::categories() {
        super::field(&mut out, it.name, it.description)?;
    }
    let levels = Safety::ALL.map(Safety::name).join("  ");
    writeln!(out, "\n{:<30}{levels}", "What a callback may call")?;
    for call in Call::ALL {
        let cells = Safety::ALL.map(|level| {
            let cell = if call.is_allowed_at(level) { "yes" } else { "no" };
            format!("{cell:<0$}", level.name().len())
        });
        entry(&mut out, call.name(), cells.join("  ").trim_end(), call.description())?;
    }
    Ok(out)
}

fn entry(out: &mut String, name: &str, facts: &str, description: &str) -> fmt::Result {
    super::field(out, name, facts)?;
    writeln!(out, "      {description}")
}

pub fn json() -> Json {
    let (controls, variables, events) =
        (tool::control_variables(), tool::performance_variables(), tool::event_types());
    json!({
        "control_variables": array(controls, control),
        "performance_variables": array(variables, |it| json!({
            "name": it.name, "description": it.description, "category": it.category.name,
            "class": it.class.name(), "needs_watch": it.needs_watch,
        })),
        "events": array(events, |it| json!({
            "name": it.name, "description": it.description, "category": it.category.name,
            "fields": array(it.fields, |field| json!({
                "name": field.name, "description": field.description, "type": field.value_type.name(),
            })),
        })),
        "categories": array(tool::categories(), |it| json!({
            "name": it.name, "description": it.description,
            "control_variables": array(it.control_variables(), |index| controls[index].name),
            "performance_variables": array(it.performance_variables(), |index| variables[index].name),
            "events": array(it.event_types(), |index| events[index].name),
        })),
        "calls": array(Call::ALL, |it| json!({
            "name": it.name(), "description": it.description(),
            "allowed_at": array(Safety::ALL.into_iter().filter(|&level| it.is_allowed_at(level)), Safety::name),
        })),
    })
}

fn control(it: &ControlVariable) -> Json {
    let default = match it.default_value() {
        Value::None => Json::Null,
        Value::Switch(is_on) => is_on.into(),
        Value::Number(number) => number.into(),
        other => other.to_string().into(),
    };
    json!({
        "name": it.name, "description": it.description, "category": it.category.name,
        "type": it.value_type.name(), "default": default, "scope": it.scope.name(),
        "writable": it.is_writable, "variable": (it.scope != Scope::Constant).then(|| it.variable()),
    })
}

fn array<T, U: Into<Json>>(all: impl IntoIterator<Item = T>, each: impl Fn(T) -> U) -> Json {
    all.into_iter().map(each).collect()
}
