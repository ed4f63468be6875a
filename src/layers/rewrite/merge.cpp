#include "layers/rewrite/merge.h"

namespace dsec::layers {

Result<> merge_layers(std::span<const LayerBytes> /*layers*/, const LeaveOut& /*leave_out*/,
                      erofs::Tree& /*tree*/, erofs::DataSink& /*data*/) {
  return invalid_request("this call is not supported");
}

}  // namespace dsec::layers
