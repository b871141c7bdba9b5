//! The Khronos validation layer, and the errors that it reports.

use std::ffi::{CStr, c_void};
use std::sync::Mutex;

use ash::vk;

use super::{VkResultExt, lock};
use crate::types::{Error, Result};

pub const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// Current layers take these through `VK_EXT_layer_settings`. Without the second, they ignore what
/// shaders access.
pub const SETTINGS: [&CStr; 2] = [c"validate_sync", c"syncval_shader_accesses_heuristic"];

/// The first few errors. Later ones mostly follow from them.
#[derive(Default)]
pub struct ValidationLog(Mutex<Vec<String>>);

impl ValidationLog {
    /// The messenger must be destroyed before `self` is moved or dropped.
    pub fn messenger_info(&self) -> vk::DebugUtilsMessengerCreateInfoEXT<'static> {
        use vk::DebugUtilsMessageTypeFlagsEXT as Type;
        vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(Type::VALIDATION | Type::PERFORMANCE)
            .pfn_user_callback(Some(collect))
            .user_data(std::ptr::from_ref(self).cast_mut().cast())
    }

    pub fn check(&self) -> Result<()> {
        let messages = lock(&self.0);
        let failed = || Error::Validation { messages: messages.clone() };
        if messages.is_empty() { Ok(()) } else { Err(failed()) }
    }
}

/// Whether the layer takes [`SETTINGS`]. An older one takes `VK_EXT_validation_features`.
pub fn layer_takes_settings(entry: &ash::Entry) -> Result<bool> {
    // SAFETY: the call has no requirements.
    let listed = match unsafe { entry.enumerate_instance_extension_properties(Some(LAYER)) } {
        Err(vk::Result::ERROR_LAYER_NOT_PRESENT) => return Err(Error::NoValidationLayer),
        listed => listed.context("vkEnumerateInstanceExtensionProperties")?,
    };
    Ok(super::instance::lists(&listed, ash::ext::layer_settings::NAME))
}

/// # Safety
/// `data` must be valid, and `reports` must point to a live [`ValidationLog`].
unsafe extern "system" fn collect(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    reports: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that `messenger_info` gave it.
    let (message, reports) =
        unsafe { ((*data).message_as_c_str(), &*reports.cast::<ValidationLog>()) };
    let message = message.unwrap_or_default().to_string_lossy();
    log::error!("{message}");
    let mut messages = lock(&reports.0);
    if messages.len() < 4 {
        messages.push(message.into_owned());
    }
    vk::FALSE
}
