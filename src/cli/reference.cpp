#include "manifest/reference.hpp"

#include "cli/output.hpp"
#include "engine/manifest.hpp"

namespace kite::cli {

Command reference_command() {
  return {"reference", "Print every key of the manifest, as Markdown", {}, [](const Arguments&) {
            print(reference_page(manifest_type()));
            return 0;
          }};
}

}  // namespace kite::cli
