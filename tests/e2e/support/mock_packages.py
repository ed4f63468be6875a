"""Packages that real pip, npm, apt and git can fetch from a mock site."""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

PYPI_JSON = "application/vnd.pypi.simple.v1+json"
# The second release of each package holds the fix.
RELEASES = {"1.0.0": "2024-01-10T08:00:00.000Z", "2.0.0": "2024-06-10T08:00:00.000Z"}


def wheel(module, version):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        info = f"{module}-{version}.dist-info"
        archive.writestr(f"{module}.py", f"print('{module} {version}')\n")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {module}\nVersion: {version}\n"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return data.getvalue()


def add_pypi(site, name, index="pypi.test", files="https://files.pypi.test", dated=True):
    """With `dated` false the index has only HTML, as many mirrors do."""
    entries = []
    for version, time in RELEASES.items():
        module = name.replace("-", "_")
        file, data = f"{module}-{version}-py3-none-any.whl", wheel(module, version)
        site.pages[files.rpartition("/")[2] or index, f"/packages/{file}"] = data
        hashes = {"sha256": hashlib.sha256(data).hexdigest()}
        url = f"{files}/packages/{file}"
        entries.append({"filename": file, "url": url, "hashes": hashes, "upload-time": time})
    links = "".join(
        f"<a href='{e['url']}#sha256={e['hashes']['sha256']}' data-requires-python=\"&gt;=3\">x</a>"
        for e in entries
    )
    document = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": entries})

    def listing(request):
        if dated and PYPI_JSON in request.headers.get("Accept", ""):
            return 200, {"Content-Type": PYPI_JSON}, document.encode()
        return 200, {"Content-Type": "text/html"}, f"<!DOCTYPE html>{links}".encode()

    site.pages[index, f"/simple/{name}/"] = listing


def tar_gz(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def add_npm(site, name, host="npm.test"):
    versions = {}
    for version in RELEASES:
        manifest = {"name": name, "version": version}
        data = tar_gz({"package/package.json": json.dumps(manifest)})
        path = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        site.pages[host, path] = data
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
        dist = {"tarball": f"https://{host}{path}", "integrity": integrity}
        versions[version] = {**manifest, "dist": dist}
    tags = {"latest": "2.0.0", "next": "2.0.0"}
    document = {"name": name, "dist-tags": tags, "versions": versions, "time": RELEASES}
    listing = json.dumps({**document, "readme": "2.0.0 has the fix"}).encode()
    site.pages[host, "/" + name.replace("/", "%2f")] = listing


def add_apt(site, host, root, folder):
    """A flat repository with the package `greeting`."""
    control = "Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: t\nDescription: t\n"
    (folder / "deb/DEBIAN").mkdir(parents=True, exist_ok=True)
    (folder / "deb/DEBIAN/control").write_text(control)
    (folder / "deb/greeting").write_text(f"from {host}\n")
    build = ["dpkg-deb", "-Zgzip", "--build", folder / "deb", folder / "greeting.deb"]
    subprocess.run(build, check=True, capture_output=True)
    data = (folder / "greeting.deb").read_bytes()
    entry = f"Filename: greeting.deb\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}"
    site.pages[host, f"{root}/greeting.deb"] = data
    for path in (f"{root}/Packages", f"{root}/./Packages"):
        site.pages[host, path] = f"{control}{entry}\n".encode()


def add_git(site, host, root, folder):
    """A repository with the file `fix`, for git's plain protocol."""
    script = """git init -q . && echo the fix >fix && git add fix
        git -c user.name=t -c user.email=t@t.test commit -qm fix && git update-server-info"""
    (folder / "git").mkdir()
    subprocess.run(["sh", "-ec", script], cwd=folder / "git", check=True, capture_output=True)
    for file in (folder / "git/.git").rglob("*"):
        if file.is_file():
            site.pages[host, f"{root}/{file.relative_to(folder / 'git/.git')}"] = file.read_bytes()
