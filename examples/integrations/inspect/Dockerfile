ARG BASE
FROM $BASE
WORKDIR /srv
CMD echo "$CODE" >code.txt && exec python3 -m http.server 8000
