#include "layers/resolver.h"

#include "base/text.h"
#include "layers/names/image_name.h"

namespace dsec::layers {
namespace {

constexpr size_t concurrent_lookups = 16;
// For a name that is known, counted from the start of the request.
constexpr auto patience = std::chrono::seconds(1);

}  // namespace

Resolver::Resolver(Names& names, ImageMaker& maker, std::string default_registry,
                   size_t concurrent_imports, std::stop_token stop)
    : names_(&names),
      maker_(&maker),
      default_registry_(std::move(default_registry)),
      stop_(std::move(stop)),
      lookups_(concurrent_lookups),
      imports_(concurrent_imports) {}

Task<Result<RecordPtr>> Resolver::find(std::string project, std::string name, Deadline deadline) {
  DSEC_CO_ASSIGN(const std::string reference, full_reference(name));
  const Names::Known known = names_->known(project, reference);
  if (known.fresh) co_return known.record;
  const auto lookup = lookups_.join(concat(project, " ", reference), [this, project, reference] {
    return names_->look_up(project, reference);
  });
  if (known.record) deadline = std::min(deadline, lookup->started_at + patience);
  const bool answered = co_await lookup->done.wait(deadline);
  if (answered && lookup->result) co_return lookup->result;
  if (known.record) co_return known.record;
  Failure failure = answered ? Failure(lookup->result.error())
                             : platform_fault("the store did not answer before the timeout");
  failure.error().retryable = true;
  co_return with_context(std::move(failure.error()), "cannot look up the image " + quote(name));
}

Task<Result<RecordPtr>> Resolver::find_or_import(std::string project, std::string name,
                                                 Deadline deadline) {
  DSEC_CO_ASSIGN(RecordPtr record, co_await find(project, name, deadline));
  if (record) co_return record;
  ImportRequest request = {.source = registry_source_for(name, default_registry_)};
  if (request.source.empty()) co_return no_such_image(name);
  DSEC_CO_ASSIGN(request.name, full_image_name(name));
  const auto job = imports_.join(concat(project, " ", request.name),
                                 [this, project, request] { return import(project, request); });
  const bool finished = co_await job->done.wait(deadline);
  if (!finished) {
    co_return overloaded(concat("the image ", quote(name),
                                " was still being imported at the timeout; the import goes on"));
  }
  if (job->result) co_return job->result;
  co_return with_context(job->result.error(), "cannot import " + quote(request.source));
}

void Resolver::close() {
  lookups_.close();
  imports_.close();
}

Result<RecordPtr> Resolver::import(const std::string& project, const ImportRequest& request) {
  // Another import may have ended since the caller looked.
  DSEC_ASSIGN(RecordPtr record, names_->look_up(project, request.name));
  if (record) return record;
  DSEC_TRY(
      maker_->import(project, request, {.stop = stop_}, [](const ImportProgress& /*step*/) {}));
  record = names_->known(project, request.name).record;
  if (!record) return no_such_image(request.name);
  return record;
}

}  // namespace dsec::layers
