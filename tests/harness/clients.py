"""Real clients, as scripts that fetch "hello" from a Site at $URL, and what they fetch."""

from .process import execute
from .wheels import make_wheel

CLIENTS = {
    "curl": "curl -fsS $URL/hello",
    "urllib": "python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())'"
              " $URL/hello",
    "requests": "python3 -c 'import sys, requests as r; a = r.get(sys.argv[1]);"
                " a.raise_for_status(); print(a.text)' $URL/hello",
    "node": "node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' $URL/hello",
    "git": "git clone -q $URL/project.git /tmp/project && cat /tmp/project/hello",
    "pip": "python3 -m pip install -q --retries 0 --disable-pip-version-check --no-compile"
           " --trusted-host allowed.test:80 --trusted-host other.test:80 --target /tmp/packages"
           " -i $URL/simple greeting && PYTHONPATH=/tmp/packages python3 -m greeting",
}
# The variables that name the certificates to trust.
TRUST = ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT",
         "REQUESTS_CA_BUNDLE"]


def publish_for_clients(site):
    www, work = site.www, site.folder / "project"
    work.mkdir()
    (work / "hello").write_text("hello\n")
    execute("sh", "-ec", f"""
        git init -q . && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a
        git clone -q --bare . {www}/project.git && git -C {www}/project.git update-server-info
        """, cwd=work)
    (www / "simple/greeting").mkdir(parents=True)
    make_wheel(www / "simple/greeting", "greeting", {"greeting.py": "print('hello')"})
