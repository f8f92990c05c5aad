# The wrapper of bash tasks: POSIX sh, with tools that busybox has too. docs/pods.md has the contract.
# What is set before the script starts is named kd_*, or it would replace a variable of the task's environment.
# $0 is the task's id and $1 its script. Lines that start with "#" are dropped before this goes into a pod.
kd_out=$KUBEDAG_XCOM_PATH kd_stopped= kd_child= kd_tmp=
mark() { printf '\nkubedag:1 %s' "$*" >>"$kd_out"; }
leave() { [ -z "$kd_tmp" ] || rm -rf "$kd_tmp"; exit "$1"; }
fail() { echo "kubedag: $2" >&2; printf %s "$2" >"$kd_out"; mark fail "$1"; leave 1; }
# As PID 1, -$$ is the whole container. Elsewhere it is the group that we lead, if we lead one.
term() { trap '' TERM; kill -TERM -$$ || kill -TERM $kd_child; trap stop TERM; } 2>/dev/null
stop() { kd_stopped=1; term; }
halt() { [ -z "$kd_stopped" ] || { : >"$kd_out"; mark stopped; leave 143; }; }
# A trapped signal ends `wait` early.
await() { while wait "$1"; code=$?; [ $code -gt 128 ] && kill -0 "$1"; do :; done; } 2>/dev/null
errand() { "${KUBEDAG_PYTHON:-python3}" -c "$KUBEDAG_BOOT" "$@"; }
trap stop TERM INT
# Poke mode: seconds in all, the interval, the interval rounded up, and the codes that end the task.
pokes() {
  kd_end=$(($(date +%s) + ${KUBEDAG_POKE%% *})) kd_rest=${KUBEDAG_POKE#* }
  kd_every=${kd_rest%% *} kd_rest=${kd_rest#* }
  while :; do
    "$@"
    kd_code=$? kd_left=$((kd_end - $(date +%s)))
    case " ${kd_rest#* } " in *" $kd_code "*) exit $kd_code ;; esac
    [ $kd_left -ge 0 ] || exit $kd_code
    : >"$kd_out"
    if [ $kd_left -lt "${kd_rest%% *}" ]; then sleep $((kd_left + 1)); else sleep "$kd_every" || sleep "${kd_rest%% *}"; fi
  done
}
# Without Python we know whole values, and a connection's password as it is written.
list_secrets() {
  for kd_name in $KUBEDAG_SECRETS; do
    case $kd_name in *[!A-Za-z0-9_]*) continue ;; esac
    eval "value=\${$kd_name-}"
    printf '%s\n' "$value"
    printf '%s\n' "$value" | sed -n 's|^[^{]*://[^:/@]*:\(.*\)@.*|\1|p; s|.*"password" *: *"\([^"]*\)".*|\1|p'
  done
}
# It starts no other process: one that held the script's output would be taken for a leftover, and killed.
mask() {
  [ -f "$kd_tmp/secrets" ] || { cd /; exec "${KUBEDAG_PYTHON:-python3}" -c "$KUBEDAG_BOOT" mask; }
  set --
  while read -r word; do [ ${#word} -lt 4 ] || set -- "$@" "$word"; done <"$kd_tmp/secrets"
  while ending='\n'; IFS= read -r line || { ending=; [ -n "$line" ]; }; do
    for word; do
      shown=
      while case $line in *"$word"*) ;; *) false ;; esac; do shown=$shown${line%%"$word"*}'***' line=${line#*"$word"}; done
      line=$shown$line
    done
    printf "%s$ending" "$line"
  done
}

# /dev/shm is there even when the root file system is read-only.
for kd_place in "${TMPDIR:-/tmp}" /tmp /dev/shm; do
  kd_tmp=$(mktemp -d "$kd_place/kubedag-XXXXXX" 2>/dev/null) && break
done
[ -n "$kd_tmp" ] && mkfifo "$kd_tmp/all" "$kd_tmp/masked" "$kd_tmp/copy" ||
  fail NoScratchSpace "a bash task needs mktemp, mkfifo and a folder to write in. Use another image, or a container task."
export KUBEDAG_TMP="$kd_tmp"

printf '%s\n' "${KUBEDAG_NEEDS-}" >"$kd_tmp/needs"
while read -r kd_name kd_reason kd_text; do
  [ -z "$kd_name" ] || eval "[ -n \"\${$kd_name+x}\" ]" || fail "$kd_reason" "$kd_text"
done <"$kd_tmp/needs"

for kd_input in ${KUBEDAG_INPUTS-}; do
  kd_name=${kd_input%:*}
  if eval "[ -n \"\${KUBEDAG_IN_$kd_name+x}\" ]"; then
    eval "printf %s \"\$KUBEDAG_IN_$kd_name\"; unset KUBEDAG_IN_$kd_name"
  else
    cat "$KUBEDAG_IN/$kd_name".*
  fi >"$kd_tmp/$kd_name"
  [ "${kd_input#*:}" = - ] || [ "$(sha256sum <"$kd_tmp/$kd_name")" = "${kd_input#*:}  -" ] ||
    fail InputChanged "the ConfigMap that holds the input $kd_name was changed, or the image has no sha256sum."
done
if [ -f "$kd_tmp/stored" ]; then
  command -v "${KUBEDAG_PYTHON:-python3}" >/dev/null ||
    fail XComBackendFailed "an XCom is in the backend, and this image has no python3. Use the task image."
  errand fetch "$kd_tmp/stored" || leave 1
fi
if [ -f "$kd_tmp/files" ]; then
  export KUBEDAG_FILES="$kd_tmp/dag"
  (set -e; mkdir "$KUBEDAG_FILES"; cd "$KUBEDAG_FILES"; . "$kd_tmp/files"; chmod -R u+x .)
  [ $? = 0 ] || fail NoScratchSpace "spec.files could not be written. Mount an emptyDir at /tmp."
  [ -z "${KUBEDAG_ENTER_FILES-}" ] || cd "$KUBEDAG_FILES"
fi

[ -z "${KUBEDAG_SECRETS-}" ] || "${KUBEDAG_PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null ||
  (list_secrets >"$kd_tmp/secrets")

kd_shell=$(command -v bash) || kd_shell=sh
if [ -f "$kd_tmp/script" ]; then set -- "$kd_tmp/script"; else set -- -c "$1" "$0"; fi
halt
# The two readers outlive a SIGTERM, so that what the script says as it stops is logged.
trap '' TERM
tail -n 1 <"$kd_tmp/copy" >"$kd_tmp/last" &
kd_last=$!
if [ -n "${KUBEDAG_SECRETS-}" ]; then
  tee "$kd_tmp/copy" <"$kd_tmp/masked" &
  mask <"$kd_tmp/all" >"$kd_tmp/masked" &
else
  tee "$kd_tmp/copy" <"$kd_tmp/all" &
fi
kd_copier=$!
trap stop TERM
exec 3>"$kd_tmp/all"
${KUBEDAG_POKE:+pokes} "$kd_shell" "$@" >&3 2>&1 3>&- &
kd_child=$!
exec 3>&-
[ -z "$kd_stopped" ] || term
await $kd_child
status=$code

# What the script left running would hold its output open for ever: ask it to stop, then end it.
if [ -z "$kd_stopped" ]; then
  term
  (
    sleep 1
    for fd in /proc/[0-9]*/fd/*; do
      pid=${fd#/proc/} pid=${pid%%/*}
      [ "$fd" -ef "$kd_tmp/all" ] && [ "$pid" != $kd_copier ] && kill -KILL "$pid"
    done
    sleep 20
    kill -KILL $kd_copier
  ) >/dev/null 2>&1 &
  kd_child=$!
fi
await $kd_copier
await $kd_last
[ -n "$kd_stopped" ] || { kill -KILL $kd_child; term; } 2>/dev/null
halt
[ $status = 0 ] || { : >"$kd_out"; mark exit; leave $status; }

form=json value=$kd_tmp/value
if [ -z "${KUBEDAG_XCOM_LIMIT-}" ]; then
  form=none
  : >"$value"
elif [ -s "$kd_out" ]; then
  cat "$kd_out" >"$value"
else
  form=text value=$kd_tmp/last
fi
size=$(($(wc -c <"$value")))
if [ $size -le "${KUBEDAG_XCOM_INLINE:-0}" ]; then
  cat "$value" >"$kd_out"
  mark done $form
elif [ -n "${KUBEDAG_XCOM_FOLDER-}" ] && "${KUBEDAG_PYTHON:-python3}" -c 'import fsspec' 2>/dev/null; then
  errand store "$value" $form || { halt; leave 1; }
  # Many keys can be too long for the message even as references.
  sed '$d' "$kd_out" >"$value"
  form=keys size=$(($(wc -c <"$value")))
fi
if [ $size -gt "${KUBEDAG_XCOM_INLINE:-0}" ]; then
  [ $size -le $((KUBEDAG_XCOM_LIMIT + 1)) ] ||
    fail XComTooLarge "the task's XComs are $size bytes, past the limit of $KUBEDAG_XCOM_LIMIT. Return less, such as a path to the data; set doXcomPush: false; or set up an XCom backend, with fsspec in the image."
  sum=$(sha256sum <"$value") && base64 <"$value" >"$kd_tmp/wide" && tr -d '\n' <"$kd_tmp/wide" | fold -w 3000 >"$kd_tmp/frame" ||
    fail XComTooLarge "an XCom of $size bytes needs sha256sum, base64, tr and fold in the image. Add them, or return less."
  echo
  count=0
  while IFS= read -r line || [ -n "$line" ]; do
    count=$((count + 1))
    printf '::kubedag-xcom %s %s\n' $count "$line"
  done <"$kd_tmp/frame"
  : >"$kd_out"
  mark log $form $size "${sum%% *}"
fi
halt
leave 0
