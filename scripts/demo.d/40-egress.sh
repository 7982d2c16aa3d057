# shellcheck shell=bash
heading "Egress by name, and an audit log"
echo "One server has two names, and the sandbox is let out to one of them."
echo

mkdir site
echo "the weather is fine" >site/report
busybox httpd -p 127.0.0.1:8081 -h site
echo "127.0.0.1 localhost weather.test other.test" >hosts
cat >fetch.py <<'END'
import urllib.request
for name in "weather.test", "other.test":
    try:
        report = urllib.request.urlopen(f"http://{name}:8081/report").read().decode()
        open("report", "w").write(report)
        print(name, "says:", report, end="")
    except OSError as error:
        print(name, "fails:", error)
END
mount --bind hosts /etc/hosts
show runcage sandbox --allow-host weather.test:8081 --allow-private 127.0.0.1 --audit audit.jsonl \
	--input fetch.py -- python3 fetch.py
umount /etc/hosts
show jq -c 'del(.time, .id, .bundle)' audit.jsonl
