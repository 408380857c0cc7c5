#include <whorl/workflows/data/data_options.h>

namespace whorl::workflows {

OptionGroup data_options(io::Selection& selection) {
  return {
      "Data",
      {paths("data", selection.paths, "Files, folders or globs: HDF5, NetCDF, Zarr, .npy or raw").not_searchable(),
       names("fields", "u,v,w", selection.fields, "The data sets that become channels").not_searchable(),
       text("axes", "tzyx", selection.axes, "A letter for each stored axis: t or n samples, c components, z y x space")
           .not_searchable(),
       text("slice", ":,0:89,:", selection.slice, "NumPy-style ranges over the stored axes").not_searchable(),
       choice("files", selection.files, {"times", "trajectories"},
              "What successive files are, where time matters. Default: what their times say, or their numbers")
           .may_change()
           .not_searchable(),
       names("vector", "u:x,v:y", selection.vectors, "The axis along which each channel points, where names do not say")
           .may_change(),
       names("coords", "x,y,z", selection.coordinates, "The data sets of the coordinates, where names do not say")
           .may_change(),
       toggle("mask-invalid", selection.mask_invalid,
              "Leave out NaN, infinity, fill values and unwritten cells, instead of refusing them")
           .may_change()
           .not_searchable(),
       sizes("raw-shape", "12,64,64,64", selection.raw.shape, "For raw binary files: the shape of the array in each")
           .not_searchable(),
       text("raw-type", "'>f8'", selection.raw.type, "Their type, as NumPy writes it. Default: '<f4'").not_searchable(),
       choice("raw-order", selection.raw.order, {"C", "F"},
              "Whether their last axis varies fastest, or their first. Default: C")
           .not_searchable(),
       number("raw-offset", "BYTES", selection.raw.offset, Limits<Index>{0},
              "The length of their header. Fortran's record markers are found without it")
           .not_searchable(),
       number("cache", "MIB", selection.cache_mib, Limits<Index>{1, 1 << 24}, "For decompressed chunks, on each rank")
           .may_change()}};
}

Option periodic_option(std::string& axes) {
  return text("periodic", "xz", axes, "The space axes along which the flow repeats");
}

Option stats_samples_option(std::optional<Index>& samples) {
  return number("stats-samples", "N", samples, Limits<Index>{1},
                "Measure so many samples, spread at random. Default: all, up to about 1 GiB");
}

}  // namespace whorl::workflows
