#include "cli/access/access.h"
#include "cli/syntax/syntax.h"

namespace dsec::cli {
namespace {

constexpr const char* rights_help = "Any of run,images,network,manage; or none";

void add_listing(const Syntax& parent, const char* name, const char* summary,
                 Result<int> (*run)(const AccessListOptions&)) {
  const auto [listing, options] = parent.command(name, summary, run);
  listing.json_flag(&options.json);
  listing.examples({listing.tree().path.c_str()});
}

void add_removal(const Syntax& parent, const char* name, const char* summary, const char* what,
                 const char* example, Result<int> (*run)(const AccessNameOptions&)) {
  const auto [removal, options] = parent.command(name, summary, run);
  removal.positional(what, &options.name, "As `ls` shows it");
  removal.examples({example});
}

void add_project(const Syntax& dsec) {
  const Syntax project = dsec.group("project", "Manage projects and their quotas");
  const auto [set, options] =
      project.command("set", "Make a project, or change it", run_project_set);
  set.positional("NAME", &options.name, "As team, or team/run-7");
  set.option("--rights", "LIST", &options.rights, rights_help);
  set.option("--sandboxes", "N", &options.sandboxes, "Its quota of sandboxes");
  set.option("--cpus", "CORES", &options.cpus, "Of their CPU limits together");
  set.option("--memory", "SIZE", &options.memory, "Of their memory limits together");
  set.option("--creates-per-second", "N", &options.creates_per_second, "Of creates and forks");
  set.option("--pools", "LIST", &options.pools,
             "The pools of nodes where it runs; '' for those of the project around it");
  set.footer("What is not given stays as it is. A quota of -1 lifts it.");
  set.examples({"dsec project set team --sandboxes 500 --memory 2TiB"});
  add_listing(project, "ls", "List projects, with what they use", run_project_ls);
  add_removal(project, "rm", "Remove an empty project, with its principals", "NAME",
              "dsec project rm team", run_project_rm);
}

void add_principal(const Syntax& dsec) {
  const Syntax principal = dsec.group("principal", "Manage the people and agents of projects");
  const auto [set, options] =
      principal.command("set", "Make a principal, or change its rights", run_principal_set);
  set.positional("PROJECT:NAME", &options.name, "It can act in that project and those within it");
  set.option("--rights", "LIST", &options.rights, std::string(rights_help) + " (run)");
  set.examples({"dsec principal set team:ada --rights run,images"});
  add_listing(principal, "ls", "List principals", run_principal_ls);
  add_removal(principal, "rm", "Remove a principal, with its tokens", "PROJECT:NAME",
              "dsec principal rm team:ada", run_principal_rm);
}

void add_token(const Syntax& dsec) {
  const Syntax token = dsec.group("token", "Issue and revoke tokens");
  const auto [issue, options] =
      token.command("new", "Print a new token, which is shown only once", run_token_new);
  issue.positional("PROJECT:NAME", &options.principal, "Its principal");
  issue.duration("--ttl", &options.ttl, "How long it lasts; 0 for as long as yours (30 days)");
  issue.json_flag(&options.json);
  issue.examples({"dsec token new team:ada --ttl 7d"});
  add_listing(token, "ls", "List tokens", run_token_ls);
  add_removal(token, "revoke", "Revoke a token, and those that it issued", "ID",
              "dsec token revoke $id", run_token_revoke);
}

}  // namespace

void add_access_commands(const Syntax& dsec) {
  const Syntax access = dsec.under("Access");
  add_listing(access, "whoami", "Show the token's principal, project and rights", run_whoami);
  for (const auto add : {add_project, add_principal, add_token}) add(access);
  add_listing(access, "audit-log", "Show the changes to projects, principals and tokens",
              run_audit_log);
}

}  // namespace dsec::cli
