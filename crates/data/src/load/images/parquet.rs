//! Image datasets as Hugging Face stores them: a column of `{bytes, path}`, and one of labels.

use std::fs::File;
use std::path::{Path, PathBuf};

use image::ImageFormat;
use parquet::basic::{Compression, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::pixels::Reading;
use super::{Images, Store};
use crate::load::guard::without_panic;
use crate::load::names::{has_extension, label_column, listed, of_split, position};
use crate::load::spill::spill;
use crate::load::{DatasetSpec, Labels, check_count};
use crate::{AtPath, Cache, Error, Shared};

pub const MAGIC: &[u8] = b"PAR1";
/// How many images are in memory at once.
const BATCH: usize = 64;

/// The files of `split` among `files`, which are relative to `folder`. `None` if none is Parquet.
pub fn shards_among(
    folder: &Path,
    files: &[PathBuf],
    split: &str,
) -> Result<Option<Vec<PathBuf>>, Error> {
    let all = Vec::from_iter(files.iter().filter(|file| has_extension(file, &["parquet"])));
    // An ordinary folder of images may keep its captions or labels in Parquet.
    let holds_images = |file: &&PathBuf| {
        let path = folder.join(file);
        open_reader(&path).is_ok_and(|reader| {
            reader
                .metadata()
                .file_metadata()
                .schema()
                .get_fields()
                .iter()
                .any(|column| holds_bytes(column))
        })
    };
    if all.is_empty()
        || files.iter().any(|file| ImageFormat::from_path(file).is_ok())
            && !all.iter().any(holds_images)
    {
        return Ok(None);
    }
    let stem = |file: &Path| file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let is_exact = |file: &&PathBuf| stem(file).split('-').next() == Some(split);
    let mut shards = of_split(all, split, |file| file.to_string_lossy().into());
    // `train` is not `train_extra`.
    if shards.iter().any(is_exact) {
        shards.retain(is_exact);
    }
    let promised = shards
        .first()
        .and_then(|first| stem(first).split_once("-of-")?.1.split('-').next()?.parse().ok());
    let cause = match shards[..] {
        [] => format!("it has no `{split}` split"),
        [first, .., last] if first.parent() != last.parent() => {
            format!(
                "{} and {} may be different datasets: give the folder of one",
                first.display(),
                last.display()
            )
        }
        _ => match promised.filter(|&promised: &usize| promised != shards.len()) {
            Some(promised) => format!(
                "it has {} of the {promised} files of `{split}`: fetch the rest, or give one file",
                shards.len()
            ),
            None => return Ok(Some(shards.iter().map(|shard| folder.join(shard)).collect())),
        },
    };
    Err(Error::file(folder, cause))
}

/// Parquet is read from end to end, so the chosen images are first copied out of it.
pub fn open(paths: &[PathBuf], spec: &DatasetSpec, cache: &Cache) -> Result<Images, Error> {
    let (mut rows, mut texts, mut class_names) = (Vec::new(), Some(Vec::new()), Vec::new());
    for path in paths {
        let shard = Shard::open(path, spec)?;
        rows.push(shard.rows);
        check_count(rows.iter().sum(), path)?;
        texts = texts.zip(shard.labels()?).map(|(mut all, own)| {
            all.extend(own);
            all
        });
        class_names = shard.class_names().unwrap_or_default();
    }
    let labels = texts.map(|texts| Labels::of_texts(&texts));
    let labels = labels
        .map(|own| if own.names.is_empty() { Labels { names: class_names, ..own } } else { own });
    let chosen = spec.choose(rows.iter().sum(), labels.as_ref())?;
    let mut in_order = chosen.clone();
    in_order.sort_unstable();

    let (mut spans, mut names, mut first) = (Vec::<std::ops::Range<usize>>::new(), Vec::new(), 0);
    let bytes = spill(cache, |file| {
        for (path, rows) in paths.iter().zip(rows) {
            let shard = Shard::open(path, spec)?;
            let (mut row, last_wanted) = (0, in_order[in_order.len() - 1]);
            shard.for_each(shard.images, |field| {
                if in_order.get(spans.len()) == Some(&(first + row)) {
                    let name = PathBuf::from(format!("{}, row {row}", path.display()));
                    let bytes = image_in(&field).ok_or("it holds no image's bytes").at(&name)?;
                    file.write_all(bytes).at(cache.folder())?;
                    let start = spans.last().map_or(0, |span| span.end);
                    spans.push(start..start + bytes.len());
                    names.push(name);
                }
                row += 1;
                Ok(first + row <= last_wanted)
            })?;
            first += rows;
            if spans.len() < in_order.partition_point(|&index| index < first) {
                return Err(Error::file(path, format!("it claims {rows} rows, but holds {row}")));
            }
        }
        Ok(())
    })?;
    let file = |index: &usize| {
        let number = in_order.partition_point(|other| other < index);
        (std::mem::take(&mut names[number]), number)
    };
    let (files, labels) =
        (chosen.iter().map(file).collect(), labels.map(|labels| labels.pick(&chosen)));
    Ok(Images {
        files,
        store: Store::Spans(bytes, spans),
        labels,
        colour: false,
        is_a_split: false,
        reading: Reading::of(spec),
    })
}

fn image_in(field: &Field) -> Option<&[u8]> {
    match field {
        Field::Bytes(bytes) => Some(bytes.data()),
        Field::Group(parts) => {
            image_in(parts.get_column_iter().find(|(name, _)| *name == "bytes")?.1)
        }
        _ => None,
    }
}

struct Shard<'a> {
    path: &'a Path,
    reader: SerializedFileReader<File>,
    rows: usize,
    /// Positions among the columns.
    images: usize,
    labels: Option<usize>,
}

impl<'a> Shard<'a> {
    fn open(path: &'a Path, spec: &DatasetSpec) -> Result<Self, Error> {
        let reader = open_reader(path)?;
        let metadata = reader.metadata().file_metadata();
        let columns = metadata.schema().get_fields();
        let names = Vec::from_iter(columns.iter().map(|column| column.name().to_owned()));
        let images = match (
            &spec.key,
            &Vec::from_iter((0..names.len()).filter(|&at| holds_bytes(&columns[at])))[..],
        ) {
            (Some(key), _) => position(&names, key, "key", path)?,
            (None, &[only]) => only,
            (None, []) => {
                return Err(Error::file(
                    path,
                    format!("none of {} holds images: save points as .npy or CSV", listed(&names)),
                ));
            }
            _ => {
                return Err(Error::file(
                    path,
                    format!("set dataset.key to its column of images, among {}", listed(&names)),
                ));
            }
        };
        let labels = label_column(&names, spec.label_key.as_deref(), path)?;
        let rows =
            usize::try_from(metadata.num_rows()).unwrap_or(usize::MAX).min(u32::MAX as usize);
        Ok(Self { path, reader, rows, images, labels })
    }

    /// `None` if any is missing, which Hugging Face writes as -1.
    fn labels(&self) -> Result<Option<Vec<String>>, Error> {
        let Some(column) = self.labels else { return Ok(None) };
        let (mut texts, mut whole) = (Vec::new(), true);
        self.for_each(column, |field| {
            match field {
                Field::Null
                | Field::Long(-1)
                | Field::Int(-1)
                | Field::Short(-1)
                | Field::Byte(-1)
                | Field::Group(_)
                | Field::ListInternal(_) => whole = false,
                Field::Str(text) => texts.push(text),
                other => texts.push(other.to_string()),
            }
            Ok(whole && texts.len() <= self.rows)
        })?;
        if whole && texts.len() != self.rows {
            return Err(Error::file(
                self.path,
                format!("it claims {} rows, but has {} labels", self.rows, texts.len()),
            ));
        }
        Ok(whole.then_some(texts))
    }

    fn class_names(&self) -> Option<Vec<String>> {
        let metadata = self.reader.metadata().file_metadata();
        let entry =
            metadata.key_value_metadata()?.iter().find(|entry| entry.key == "huggingface")?;
        let mut about: serde_json::Value = serde_json::from_str(entry.value.as_ref()?).ok()?;
        let feature = about
            .pointer_mut("/info/features")?
            .get_mut(metadata.schema().get_fields()[self.labels?].name())?;
        serde_json::from_value(feature.get_mut("names")?.take()).ok()
    }

    /// Visits a column's values for as long as `visit` returns true.
    fn for_each(
        &self,
        column: usize,
        mut visit: impl FnMut(Field) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let schema = self.reader.metadata().file_metadata().schema();
        let name = schema.get_fields()[column].name();
        let chunks = self.reader.metadata().row_groups().iter().flat_map(|group| group.columns());
        for chunk in chunks.filter(|chunk| chunk.column_path().parts()[0] == name) {
            let codec = match chunk.compression() {
                Compression::LZ4 | Compression::LZ4_RAW => "LZ4",
                Compression::BROTLI(_) => "Brotli",
                Compression::LZO => "LZO",
                _ => continue,
            };
            let cause = format!("it is compressed with {codec}: save it with snappy, gzip or zstd");
            return Err(Error::file(self.path, cause));
        }
        let only = Type::group_type_builder(schema.name())
            .with_fields(vec![schema.get_fields()[column].clone()]);
        let mut rows = guarded(self.path, || self.reader.get_row_iter(Some(only.build()?)))?
            .with_batch_size(BATCH);
        while let Some(row) = guarded(self.path, || rows.next().transpose())? {
            if !visit(row.into_columns().pop().map_or(Field::Null, |(_, field)| field))? {
                break;
            }
        }
        Ok(())
    }
}

fn open_reader(path: &Path) -> Result<SerializedFileReader<File>, Error> {
    let file = File::open(path).at(path)?;
    // Mapping it tells a Git LFS pointer from a damaged file.
    guarded(path, || SerializedFileReader::new(file))
        .map_err(|error| Shared::map(path).err().unwrap_or(error))
}

fn holds_bytes(column: &Type) -> bool {
    if column.is_group() {
        return column.get_fields().iter().any(|part| part.name() == "bytes");
    }
    column.get_physical_type() == Physical::BYTE_ARRAY
        && column.get_basic_info().converted_type() == parquet::basic::ConvertedType::NONE
}

/// The library panics on some damaged files.
fn guarded<T>(path: &Path, read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, Error> {
    let outcome = without_panic(read).ok_or_else(|| "its reader gave up".into());
    let outcome = outcome.and_then(|outcome| outcome.map_err(|error| error.to_string()));
    outcome.map_err(|cause| format!("it is cut short, damaged or not Parquet: {cause}")).at(path)
}
