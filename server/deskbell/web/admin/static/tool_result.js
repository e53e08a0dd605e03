// The server holds each request for a while, so this is no busy loop.
setTimeout(() => location.reload(), 2000);
