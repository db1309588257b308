//! Fills the `{{slots}}` of a template.

/// Fills each slot, or fails with the names of those without a value. Values are not expanded.
pub(crate) fn fill(
    template: &str,
    value_of: impl Fn(&str) -> Option<String>,
) -> Result<String, Vec<String>> {
    let is_name = |name: &&str| name.parse::<crate::Name>().is_ok();
    let mut filled = String::new();
    let mut unfilled = Vec::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once("{{") {
        filled += before;
        let slot = after
            .split_once("}}")
            .map(|(name, after)| (name.trim(), after));
        let Some((name, after)) = slot.filter(|(name, _)| is_name(name)) else {
            filled += "{{";
            rest = after;
            continue;
        };
        match value_of(name) {
            Some(value) => filled += &value,
            None if unfilled.iter().any(|known| known == name) => {}
            None => unfilled.push(name.to_owned()),
        }
        rest = after;
    }
    if unfilled.is_empty() {
        Ok(filled + rest)
    } else {
        Err(unfilled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_are_slots_and_values_are_not_filled_again() {
        let value_of = |name: &str| (name == "a").then(|| "{{b}}".to_owned());
        let filled = fill("{{ a }} {{\"x\": 1}} {{", value_of);
        assert_eq!(filled.unwrap(), "{{b}} {{\"x\": 1}} {{");
        assert_eq!(fill("{{b}}{{c}}{{b}}", value_of).unwrap_err(), ["b", "c"]);
    }
}
