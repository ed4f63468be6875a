#include "layers/rewrite/export.h"

namespace dsec::layers {

Result<> export_image(const ExportJob& /*job*/) {
  return invalid_request("this call is not supported");
}

}  // namespace dsec::layers
