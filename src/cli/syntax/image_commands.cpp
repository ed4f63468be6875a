#include "base/text.h"
#include "cli/images/batches.h"
#include "cli/images/build.h"
#include "cli/images/export.h"
#include "cli/images/import.h"
#include "cli/images/leaks.h"
#include "cli/images/manage.h"
#include "cli/images/scrub_many.h"
#include "cli/syntax/syntax.h"
#include "model/build.h"

namespace dsec::cli {
namespace {

void keep_option(const Syntax& command, Words* keep) {
  command.option("--keep", "GLOB", keep,
                 "Absolute paths, or a $NAME of the image, that are no leak; repeatable");
}

void workdir_option(const Syntax& command, std::string* workdir) {
  command.option("-w,--workdir", "DIR", workdir, "Where the task's own files are (the image's)");
}

void add_import(const Syntax& image) {
  const auto [import, options] =
      image.command("import", "Import an image, or a list of them", run_image_import);
  import.optional_positional("SOURCE", &options.source,
                             "docker://REF, oci:DIR[:TAG], docker-archive:FILE[:TAG], a tar, a "
                             "directory, or a qcow2 or raw disk");
  import.optional_positional("NAME", &options.name, "What to call it (REF)");
  import.option("--path", "DIR", &options.path,
                "Where a tar's or a directory's files go in the image (/)");
  import.option("--from-file", "FILE|-", &options.from_file,
                "Import a list, with REF or SOURCE NAME on each line");
  import.flag("--scrub", &options.scrub, "Clean it as `dsec image scrub` does");
  keep_option(import, &options.keep);
  import.flag("--refresh", &options.refresh, "Import even those of the list whose names exist");
  import.flag("--dry-run", &options.dry_run, "Only estimate the download and the space");
  import.flag("-d,--detach", &options.detach, "Print the batch's id and leave it running");
  import.json_flag(&options.json);
  import.examples({"dsec image import docker://python:3.12", "dsec image import debian.tar base",
                   "dsec image import ./django django-repo --path /repo",
                   "dsec image import --from-file images.txt --dry-run"});
}

void add_imports(const Syntax& image) {
  const auto [imports, options] =
      image.command("imports", "List, follow or cancel batches of imports", run_image_imports);
  imports.optional_positional("ID", &options.id, "The batch to follow");
  imports.flag("--cancel", &options.cancel, "Cancel it instead");
  imports.json_flag(&options.json);
  imports.examples({"dsec image imports", "dsec image imports $batch --cancel"});
}

void add_build(const Syntax& image) {
  const auto [build, options] = image.command("build", "Build a Dockerfile", run_image_build);
  const BuildRequest defaults;
  build.positional("CONTEXT", &options.context, "A local directory, or - for a tar");
  build.optional_positional("NAME", &options.name, "What to call the image");
  build.option("-t,--tag", "NAME", &options.tags, "The same; repeatable");
  build.option("-f,--file", "FILE|-", &options.dockerfile, "The Dockerfile (CONTEXT/Dockerfile)");
  build.option("--build-arg", "NAME[=VALUE]", &options.build_args, "Set an ARG; repeatable");
  build.option("--target", "STAGE", &options.target, "Stop at this stage");
  build.flag("--no-cache", &options.no_cache, "Run every step again");
  build.option("-m,--memory", "SIZE", &options.memory,
               concat("Each step's memory limit (", defaults.memory_limit_mb, "m)"));
  build.option("--cpus", "CORES", &options.cpus,
               concat("Each step's CPU limit (", defaults.cpu_cores_limit, ")"));
  build.option("--disk", "SIZE", &options.disk,
               concat("Each step's disk limit (", defaults.disk_limit_mb, "m)"));
  build.duration("--step-timeout", &options.step_timeout,
                 concat("Each step's time limit (", defaults.step_timeout, "s)"));
  network_options(build, options.network);
  build.json_flag(&options.json);
  build.examples({"dsec image build . my-task --allow pypi",
                  "dsec image build . -t my-task:v2 -f ci/Dockerfile --step-timeout 2h"});
}

void add_ls(const Syntax& image) {
  const auto [ls, options] = image.command("ls", "List images", run_image_ls);
  ls.json_flag(&options.json);
  ls.quiet_flag(&options.quiet, "Print only names");
  ls.examples({"dsec image ls"});
}

void add_inspect(const Syntax& image) {
  const auto [inspect, options] =
      image.command("inspect", "Describe an image and its layers", run_image_inspect);
  inspect.positional("IMAGE", &options.name, "Its name or digest");
  inspect.json_flag(&options.json);
  inspect.examples({"dsec image inspect base"});
}

void add_tag(const Syntax& image) {
  const auto [tag, options] = image.command("tag", "Give an image another name", run_image_tag);
  tag.positional("SOURCE", &options.source, "Its name or digest");
  tag.positional("NAME", &options.name, "The new name");
  tag.option("--from", "PROJECT", &options.source_project, "Take SOURCE from this project");
  tag.json_flag(&options.json);
  tag.examples({"dsec image tag python:3.12 base"});
}

void add_export(const Syntax& image) {
  const auto [command, options] =
      image.command("export", "Write an archive that `docker load` reads", run_image_export);
  command.positional("IMAGE", &options.name, "Its name or digest");
  command.positional("FILE", &options.file, "A local file, or - for standard output");
  command.examples({"dsec image export base base.tar", "dsec image export base - | docker load"});
}

void add_audit(const Syntax& image) {
  const auto [audit, options] =
      image.command("audit", "Find what may give away an answer or a secret", run_image_audit);
  audit.positional("IMAGE", &options.name, "Its name or digest");
  keep_option(audit, &options.keep);
  workdir_option(audit, &options.workdir);
  audit.json_flag(&options.json);
  audit.footer("Exits with 1 if it finds something.");
  audit.examples({"dsec image audit my-task -w /repo"});
}

void add_scrub(const Syntax& image) {
  const auto [scrub, options] =
      image.command("scrub", "Make an image without what an audit finds", run_image_scrub);
  scrub.positional("SOURCE", &options.source, "The image's name or digest");
  scrub.positional("NAME", &options.name, "What to call the cleaned one; it may be SOURCE");
  keep_option(scrub, &options.keep);
  workdir_option(scrub, &options.workdir);
  scrub.flag("--prefix", &options.prefix,
             "Scrub all whose names begin with SOURCE, to names that begin with NAME");
  scrub.flag("--refresh", &options.refresh, "With --prefix, scrub even those that are done");
  scrub.option("-j,--parallel", "N", &options.parallel,
               concat("With --prefix, images at a time (", default_parallel_scrubs, ")"));
  scrub.json_flag(&options.json);
  scrub.examples(
      {"dsec image scrub my-task my-task-clean", "dsec image scrub --prefix raw/ clean/"});
}

void add_rm(const Syntax& image) {
  const auto [rm, options] = image.command("rm", "Remove images", run_image_rm);
  rm.positional("IMAGE", &options.names, "Their names");
  rm.examples({"dsec image rm my-task my-task:v2"});
}

void add_gc(const Syntax& image) {
  const auto [gc, options] =
      image.command("gc", "Remove the layers that nothing uses", run_image_gc);
  gc.flag("--dry-run", &options.dry_run, "Only say what would go");
  gc.flag("--build-cache", &options.build_cache,
          "Drop all cached build steps, not only those unused for a day");
  gc.option("--forget-node", "ID", &options.forget_nodes,
            "A node that is gone for good, and so uses nothing; repeatable");
  gc.json_flag(&options.json);
  gc.examples({"dsec image gc --dry-run"});
}

}  // namespace

void add_image_commands(const Syntax& dsec) {
  const Syntax image =
      dsec.under("Images and tasks").group("image", "Import, build and manage images");
  for (const auto add : {add_import, add_imports, add_build, add_ls, add_inspect, add_tag,
                         add_export, add_audit, add_scrub, add_rm, add_gc}) {
    add(image);
  }
}

}  // namespace dsec::cli
