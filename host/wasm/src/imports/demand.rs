//! The `demand` interface, answered from the view of the present call.

use apportion_core::{is_device, split_flavor};
use wasmtime::Result;
use wasmtime::component::LinkerInstance;

use crate::state::{State, charge};
use crate::{convert, wit};

pub fn define(demand: &mut LinkerInstance<'_, State>) -> Result<()> {
    demand.func_wrap("typical-requests", |mut store, ()| {
        let typical = store.data().view().typical.iter().flat_map(|it| &it.requests);
        let requests: Vec<_> = typical.map(convert::typical_request).collect();
        charge(&mut store, requests.iter().map(bytes_of).sum())?;
        Ok((requests,))
    })?;
    demand.func_wrap("device-resources", |mut store, ()| {
        let names = &store.data().view().directory.resources;
        let devices = names
            .iter()
            .zip(0..)
            .filter(|(name, _)| is_device(name) && split_flavor(name).is_none());
        let positions: Vec<u32> = devices.map(|(_, position)| position).collect();
        let bytes = size_of_val(names.as_slice());
        charge(&mut store, bytes)?;
        Ok((positions,))
    })
}

fn bytes_of(request: &wit::TypicalRequest) -> usize {
    let texts = request.selector.iter().flat_map(|(key, values)| values.iter().chain([key]));
    size_of_val(request)
        + size_of_val(request.resources.as_slice())
        + texts.map(|text| size_of_val(text) + text.len()).sum::<usize>()
}
