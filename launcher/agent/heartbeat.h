/* Notices that this host has been cut off from the front end.
 *
 * Silence from the front end proves nothing: it may be suspended for hours, together with its ssh. But the
 * kernel of its host acknowledges TCP packets even then, and also when a slow reader has closed the window.
 * So the agent sends heartbeats, which need no reply, and watches whether the ssh connection that carries
 * them is acknowledged. Over a remote shell that does not set SSH_CONNECTION, the heartbeats still make
 * the kernel give up on a dead connection in the end, which closes the agent's input. */
#pragma once

/* Calls `on_cut_off` once packets have gone unacknowledged for that long. */
void rcoll_heartbeat_start(int timeout_ms, void (*on_cut_off)(void));
