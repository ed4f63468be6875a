#include "cli/images/leaks.h"

#include "cli/images/manage.h"
#include "cli/images/scrub_many.h"
#include "cli/output.h"
#include "cli/starting.h"
#include "cli/status_line.h"
#include "json/json.h"
#include "service/leak_client.h"

namespace dsec::cli {
namespace {

Result<int> print_leaks(const std::vector<Leak>& leaks, const char* heading) {
  if (leaks.empty()) return print_line("No leaks found");
  std::vector<Row> rows = {{heading, "PATH", "DETAIL"}};
  for (const Leak& leak : leaks) {
    rows.push_back({std::string(name_of(leak.kind)), leak.path.data, leak.detail});
  }
  return print_table(std::move(rows));
}

}  // namespace

Result<int> run_image_audit(const ImageAuditOptions& options) {
  const AuditRequest request = {
      .image = options.name, .keep = options.keep, .workdir = options.workdir};
  DSEC_ASSIGN(Endpoint endpoint, await_endpoint());
  const LeakClient client(std::move(endpoint));
  StatusLine status("auditing " + options.name);
  DSEC_ASSIGN(const std::vector<Leak> leaks, block_on(client.audit(request)));
  status.end();
  DSEC_TRY(options.json ? print_line(json::dump(leaks)) : print_leaks(leaks, "KIND"));
  return leaks.empty() ? 0 : 1;
}

Result<int> run_image_scrub(const ImageScrubOptions& options) {
  if (options.prefix) return scrub_by_prefix(options);
  if (options.refresh || options.parallel) {
    return invalid_request("--refresh and --parallel go with --prefix");
  }
  const ScrubRequest request = {.source = options.source,
                                .name = options.name,
                                .keep = options.keep,
                                .workdir = options.workdir};
  DSEC_ASSIGN(Endpoint endpoint, await_endpoint());
  const LeakClient client(std::move(endpoint));
  StatusLine status("scrubbing " + options.source);
  DSEC_ASSIGN(const ScrubResult result, block_on(client.scrub(request)));
  status.end();
  if (options.json) return print_line(json::dump(result));
  DSEC_TRY(print_leaks(result.removed, "REMOVED"));
  return print_new_image(result.image, false);
}

}  // namespace dsec::cli
