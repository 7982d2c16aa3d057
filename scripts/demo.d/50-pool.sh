# shellcheck shell=bash
# Tools: criu
heading "A loaded Python in milliseconds"
echo "The same line of pandas, in a sandbox that starts cold and in a session from a warm pool."
echo

code='print(pandas.Series([12, 18, 12]).sum())'
timed() {
	local started=${EPOCHREALTIME/[.,]/}
	"$@"
	echo "($(((${EPOCHREALTIME/[.,]/} - started) / 1000)) ms)"
}
claim_and_eval() {
	show runcage pool claim analysts chat
	show runcage session eval chat "$code"
}

show runcage pool create analysts --size 2 --preload 'import pandas'
timed show runcage sandbox -- python3 -c "import pandas; $code"
timed claim_and_eval

printf '\nIts variables outlast a hibernation, and a fork gets its own.\n\n'
show runcage session eval chat 'prices = [12, 18]'
show runcage pause chat
show runcage session fork chat what-if
show runcage session eval what-if 'prices.append(12); prices'
show runcage session eval chat prices

runcage session close chat
runcage session close what-if
runcage pool delete analysts
