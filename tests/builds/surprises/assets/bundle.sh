echo "styles/main.css: unclosed block at line 41" >&2
for step in 1 2 3 4 5 6 7 8 9 10 11 12; do echo "cleaning up, step $step" >&2; done
exit 3
