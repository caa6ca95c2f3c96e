use std::collections::BTreeSet;

use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Labels {
    pub of_example: Vec<u32>,
    /// Empty where classes are only numbers.
    pub names: Vec<String>,
}

impl Labels {
    pub fn numbered(of_example: Vec<u32>) -> Self {
        Self { of_example, names: Vec::new() }
    }

    /// Whole numbers stand for themselves. Any other classes are numbered in the order of their names.
    pub fn of_texts(texts: &[String]) -> Self {
        let whole = |text: &String| text.parse::<f64>().ok().filter(|value| value.fract() == 0.0);
        // -1 and 1.0e0 are then names, in the form that a user would type.
        let texts = Vec::from_iter(
            texts.iter().map(|text| whole(text).map_or(text.clone(), |value| value.to_string())),
        );
        let number = |text: &String| text.parse().ok();
        texts.iter().map(number).collect::<Option<_>>().map(Self::numbered).unwrap_or_else(|| {
            let names = Vec::from_iter(BTreeSet::from_iter(&texts).into_iter().cloned());
            let of_example =
                texts.iter().map(|text| names.partition_point(|name| name < text) as u32).collect();
            Self { of_example, names }
        })
    }

    pub fn pick(&self, indices: &[usize]) -> Self {
        let of_example = indices.iter().map(|&index| self.of_example[index]).collect();
        Self { of_example, names: self.names.clone() }
    }
}
