//! Reading a Python array through DLPack.

use std::cell::RefCell;
use std::rc::Rc;

use bwpeak::{Array, Element, Location};
use dlpark::ffi::{DLDataTypeCode, DLDeviceType};
use dlpark::python::consumer::exchange::ExchangeApi;
use dlpark::python::{ImportedDlpack, from_dlpack};
use dlpark::{DlpackFlags, TensorRef};
use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use crate::Error;

/// No storage is this large, and most memory lies above it, so most tensors skip a question.
const LARGEST_OFFSET: u64 = 1 << 40;

/// A program that makes types of arrays without end must not fill the memory.
const MOST_KINDS: usize = 16;

/// A library's exception as ours. Programs catch a lack of memory by its own type, so that stays.
pub fn wrapped(py: Python, cause: PyErr) -> PyErr {
    let kind = cause.get_type(py).name().map(|name| name.to_string()).unwrap_or_default();
    let stays = !cause.is_instance_of::<PyException>(py)
        || cause.is_instance_of::<Error>(py)
        || cause.is_instance_of::<PyMemoryError>(py)
        || kind == "OutOfMemoryError";
    if stays {
        return cause;
    }
    let text = cause.value(py).to_string();
    let error = Error::new_err(format!(
        "the array's library raised {kind}: {}",
        text.lines().next().unwrap_or_default()
    ));
    error.set_cause(py, Some(cause));
    error
}

/// An array for the length of a call.
pub struct Lent<'py> {
    pub object: Bound<'py, PyAny>,
    pub array: Array,
    pub kind: Rc<Kind>,
    /// Its library does not tell its stream, and so cannot be relied on to wait for ours.
    pub needs_a_wait: bool,
    _export: Option<ImportedDlpack>,
}

impl<'py> Lent<'py> {
    pub fn library(&self) -> &Bound<'py, PyAny> {
        self.kind.library.bind(self.object.py())
    }
}

/// What holds for all arrays of a type.
pub struct Kind {
    of: Py<PyType>,
    /// Its `Library` in `_libraries.py`.
    library: Py<PyAny>,
    exchange: Option<ExchangeApi>,
    pub is_torch: bool,
}

impl Kind {
    /// It is kept, since asking the library takes several calls into Python.
    fn of(object: &Bound<PyAny>) -> PyResult<Rc<Kind>> {
        thread_local!(static KNOWN: RefCell<Vec<Rc<Kind>>> = const { RefCell::new(Vec::new()) });
        // Nothing can be imported while the interpreter exits.
        static LIBRARY_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let known = KNOWN.with_borrow(|known| known.iter().find(|kind| kind.has(object)).cloned());
        if let Some(kind) = known {
            return Ok(kind);
        }
        let (py, of) = (object.py(), object.get_type());
        let library = LIBRARY_OF.import(py, "bwpeak._libraries", "library_of")?.call1((&of,))?;
        let exchange = match library.getattr("has_exchange")?.is_truthy()? {
            true => ExchangeApi::from_object(object.as_borrowed())?,
            false => None,
        };
        let is_torch = library.getattr("is_torch")?.is_truthy()?;
        let kind = Rc::new(Kind { of: of.unbind(), library: library.unbind(), exchange, is_torch });
        let recent = KNOWN.take().into_iter().take(MOST_KINDS - 1);
        KNOWN.set([kind.clone()].into_iter().chain(recent).collect());
        Ok(kind)
    }

    fn has(&self, object: &Bound<PyAny>) -> bool {
        self.of.as_ptr() == object.get_type_ptr().cast()
    }

    /// `is_in_a_mode` if PyTorch is in one in which any tensor may be refused.
    fn read<'py>(
        self: Rc<Kind>,
        object: &Bound<'py, PyAny>,
        is_new: bool,
        is_in_a_mode: impl FnOnce(&Bound<PyAny>) -> PyResult<bool>,
    ) -> PyResult<Lent<'py>> {
        let (py, library) = (object.py(), self.library.bind(object.py()));
        let (mut stream, mut export) = (None, None);
        let (mut array, address, is_complex) = match &self.exchange {
            // A view costs no allocation. It has no flags, but PyTorch has no read-only tensors.
            Some(exchange) if self.is_torch => {
                exchange.with_tensor_view_no_sync(object.as_borrowed(), |tensor, current| {
                    stream = Some(current as usize);
                    // SAFETY: PyTorch keeps the shape and the strides alive during this call.
                    described(unsafe { TensorRef::from_raw(tensor) })
                })??
            }
            Some(exchange) => {
                let (tensor, current) =
                    exchange.import_managed_no_sync(object.as_borrowed())?.into_parts();
                stream = Some(current as usize);
                described(export.insert(ImportedDlpack::Versioned(tensor)).validate())?
            }
            None => {
                let capsule = library.call_method1(intern!(py, "export"), (object,))?;
                described(
                    export.insert(from_dlpack(capsule.as_borrowed(), None, None)?).validate(),
                )?
            }
        };
        let mut needs_a_wait = false;
        if let Location::Cuda(gpu) | Location::Hip(gpu) = array.location() {
            if stream.is_none() {
                stream = library.call_method1(intern!(py, "stream"), (gpu,))?.extract()?;
            }
            (array, needs_a_wait) = (array.on_stream(stream.unwrap_or(0)), stream.is_none());
        }
        // What is written to a copy would be lost. An immutable array gets its first values from us.
        let mut unwritable = DlpackFlags::IS_COPIED;
        unwritable.set(DlpackFlags::READ_ONLY, !is_new);
        let is_read_only = match &export {
            Some(ImportedDlpack::Legacy(_)) if !is_new => {
                library.getattr(intern!(py, "may_be_immutable"))?.is_truthy()?
            }
            export => export.as_ref().is_some_and(|export| export.flags().intersects(unwritable)),
        };
        if is_read_only {
            array = array.read_only();
        }
        if self.is_torch && !is_new {
            if is_complex || is_in_a_mode(library)? || may_be_more_than_its_bytes(object)? {
                library.call_method1(intern!(py, "admit"), (object,))?;
            }
            if lacks_memory(object, &array, address)? {
                return Err(Error::new_err("a tensor's storage has no memory behind it"));
            }
        }
        Ok(Lent { object: object.clone(), array, kind: self, needs_a_wait, _export: export })
    }
}

/// A quick test that clears most tensors. `Torch.admit` judges the rest.
fn may_be_more_than_its_bytes(tensor: &Bound<PyAny>) -> PyResult<bool> {
    let py = tensor.py();
    Ok(tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
        || tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()?)
}

/// A view of a storage that was freed, or never had memory, gives its offset as its address.
fn lacks_memory(tensor: &Bound<PyAny>, array: &Array, address: u64) -> PyResult<bool> {
    if address >= LARGEST_OFFSET || array.shape().contains(&0) {
        return Ok(false);
    }
    let offset: u64 = tensor.call_method0(intern!(tensor.py(), "storage_offset"))?.extract()?;
    Ok(address <= offset.saturating_mul(array.element().bytes().into()))
}

/// Also its address, and whether its elements are complex.
fn described(tensor: Result<TensorRef, dlpark::tensor::Error>) -> PyResult<(Array, u64, bool)> {
    let tensor = tensor.map_err(|cause| Error::new_err(format!("a bad DLPack array: {cause}")))?;
    let (device, dtype) = (tensor.device(), tensor.dtype());
    let location = match device.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST => Location::Host,
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => Location::Cuda(device.device_id as u32),
        DLDeviceType::ROCM => Location::Hip(device.device_id as u32),
        DLDeviceType(other) => {
            return Err(Error::new_err(format!(
                "an array is on DLPack's device type {other}, and not on the host, CUDA or ROCm"
            )));
        }
    };
    let element = Element::dlpack(dtype.code.0, dtype.bits, dtype.lanes);
    let address = (tensor.data_ptr() as u64).wrapping_add(tensor.byte_offset());
    let shape = tensor.shape().iter().map(|&extent| extent as u64);
    let mut array = Array::new(location, address, element, shape);
    if let Some(strides) = tensor.strides() {
        // CuPy divides a negative stride as if it were unsigned, which wrapping undoes.
        array = array.with_strides(strides.iter().map(|n| n.wrapping_mul(element.bytes().into())));
    }
    Ok((array, address, dtype.code == DLDataTypeCode::COMPLEX))
}

/// Reads the arrays of one call.
#[derive(Default)]
pub struct Reader {
    is_in_a_mode: Option<bool>,
}

impl Reader {
    pub fn read<'py>(&mut self, object: &Bound<'py, PyAny>) -> PyResult<Lent<'py>> {
        self.read_as(object, false)
    }

    /// An array that was just made for a result, which nothing else has seen.
    pub fn read_new<'py>(&mut self, object: &Bound<'py, PyAny>) -> PyResult<Lent<'py>> {
        self.read_as(object, true)
    }

    /// An array whose values are not touched, so that it may need gradients.
    pub fn layout(&mut self, object: &Bound<PyAny>) -> PyResult<Array> {
        self.read_new(object).map(|lent| lent.array)
    }

    fn read_as<'py>(&mut self, object: &Bound<'py, PyAny>, is_new: bool) -> PyResult<Lent<'py>> {
        let is_in_a_mode = |torch: &Bound<PyAny>| match self.is_in_a_mode {
            Some(known) => Ok(known),
            None => {
                let answer = torch.call_method0(intern!(torch.py(), "is_in_a_mode"))?;
                Ok(*self.is_in_a_mode.insert(answer.is_truthy()?))
            }
        };
        let lent = Kind::of(object).and_then(|kind| kind.read(object, is_new, is_in_a_mode));
        lent.map_err(|cause| wrapped(object.py(), cause))
    }
}
