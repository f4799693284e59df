// What the two scripts that drive a stand-in with its vendor's SDK have in common.
import http from "node:http";

// It answers one request on port 8000 as a WebSocket's server would begin to.
export const LISTENER = `printf 'HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\n\\r\\n' >/tmp/answer
  setsid nc -ll -p 8000 -e sh -c 'cat /tmp/answer; cat >/dev/null' </dev/null >/dev/null 2>&1 &
  until netstat -ltn | grep -q :8000; do :; done`;

export const BYTES = Buffer.from(Array.from({ length: 70000 }, (_, i) => i % 256));

// The status that an upgrade gets from the stand-in on that port.
export function upgrade(port, headers) {
  return new Promise((resolve, reject) => {
    const all = { connection: "Upgrade", upgrade: "websocket", ...headers };
    const finish = (answer) => {
      answer.socket.destroy();
      resolve(answer.statusCode);
    };
    const request = http.get({ host: "127.0.0.1", port, headers: all, agent: false });
    request.on("upgrade", finish).on("response", finish).on("error", reject);
  });
}
