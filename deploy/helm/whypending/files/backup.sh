# Backs the store up for as long as it runs. Takes a folder, the hours between copies, how many to keep,
# and the writer's endpoint. It goes by the age of the newest copy, so a restart skips or repeats none.
folder=$1 minutes=$(($2 * 60)) keep=$3 endpoint=$4

pause() {
    sleep "$1" &
    sleeper=$!
    wait "$sleeper"
}
trap 'kill "$sleeper" 2>/dev/null; exit 0' TERM INT

mkdir -p "$folder" || exit 1
while :; do
    if [ -n "`find "$folder" -name 'scheduled-*.duckdb' -mmin "-$minutes"`" ]; then
        pause 60
    # With no writer, a backup would open the store itself and keep the writer from starting.
    elif ! whypending sql --endpoint "$endpoint" "SELECT 1" >/dev/null; then
        pause 20
    elif rm -rf "$folder"/.whypending-* && whypending backup "$folder/scheduled-`date -u +%Y%m%dT%H%M%SZ`.duckdb"; then
        ls -r "$folder"/scheduled-*.duckdb | tail -n "+$((keep + 1))" | xargs -r rm --
    else
        # Each try holds ingestion up for the length of a copy.
        pause 1800
    fi
done
