"""The panel's words for the core's codes."""

from slicer.i18n import tr as _


def positions() -> dict[str | None, str]:
    return {
        "HFS": _("Head first, supine (HFS)"),
        "HFP": _("Head first, prone (HFP)"),
        "HFDL": _("Head first, on the left side (HFDL)"),
        "HFDR": _("Head first, on the right side (HFDR)"),
        "FFS": _("Feet first, supine (FFS)"),
        "FFP": _("Feet first, prone (FFP)"),
        "FFDL": _("Feet first, on the left side (FFDL)"),
        "FFDR": _("Feet first, on the right side (FFDR)"),
    }


def axes() -> dict[str | None, str]:
    return {
        "iec": _("IEC 61217, as RTK defines them"),
        "varian": _("Converted by RTK from a Varian export"),
        "elekta": _("Converted by RTK from an Elekta export"),
    }


def methodHelp() -> dict[str, str]:
    return {
        "fdk": _("Filtered back-projection: the quickest, and the most streaked."),
        "iterative": _("Regularised, and keeps to the measurements. Good from few views."),
        "refined": _("A learned prior, kept to the measurements, with a map of its error. Needs PyTorch."),
        "network": _("One pass of the EUReCA paper's network. Needs PyTorch and a model."),
    }
