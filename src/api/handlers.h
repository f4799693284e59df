/* The handlers, by the file that they are in. docs/operations.md gives their results. */
#pragma once

#include "api/status.h"
#include "engine/create.h"

/* workspaces.c */
Handler handle_create, handle_list, handle_get, handle_remove, handle_events, handle_allow;
Handler handle_pause, handle_resume, handle_retry, handle_fork, handle_stop;

json_t *list_workspaces(const Call *call, const GPtrArray *rows);
json_t *describe_creation(const Call *call, const Workspace *workspace, const Creation *creation,
                          GError **error);
Provision *retry_as_called(const Call *call, Workspace *workspace, GError **error);

/* board.c */
Handler handle_board;

/* history.c */
Handler handle_history;

/* files.c */
Handler handle_file_write, handle_file_read, handle_folder;

/* entries.c */
Handler handle_file_stat, handle_file_put, handle_file_make_folder, handle_file_move;
Handler handle_file_remove;
Handler handle_watch_start, handle_watch_follow, handle_watch_take, handle_watch_stop;

/* processes.c */
Handler handle_process_start, handle_process_list, handle_process_follow, handle_process_input;
Handler handle_process_signal, handle_process_resize;

/* terms.c */
Handler handle_term_list, handle_term_get, handle_term_set, handle_term_pause, handle_term_end;

/* conversations.c */
Handler handle_conversations, handle_conversation_create, handle_conversation_update;

/* projects.c */
Handler handle_project_list, handle_project_get, handle_project_create, handle_project_update;
Handler handle_project_remove;

/* offers.c */
Handler handle_providers, handle_guards, handle_suggest_name, handle_credentials, handle_detect;

/* turns.c */
Handler handle_task, handle_prompt, handle_cancel, handle_attach, handle_answer, handle_undo;
Handler handle_follow, handle_verify, handle_permission;

/* Sends a message to the call's workspace, and streams the turn. Returns as handle_prompt() does.
 */
json_t *converse(const Call *call, const char *prompt, GError **error);

/* checks.c */
Handler handle_environment, handle_propose, handle_set_environment, handle_approve, handle_receipt;

/* previews.c */
Handler handle_preview_start, handle_preview_get, handle_preview_list, handle_preview_link;
Handler handle_preview_stop, handle_preview_connect;

/* commands.c */
Handler handle_run, handle_exec, handle_copy_in, handle_copy_out, adapt_command;

/* shells.c */
Handler handle_shell_join, handle_shell_close;
/* The variable that makes a shell's prompt name the call's workspace. */
char *shell_prompt(const Call *call);

/* credits.c */
Handler handle_credits, handle_credits_set, handle_extend, handle_ledger, handle_usage;
Handler handle_usage_csv;

/* drafts.c */
Handler handle_diff, handle_keep, handle_drop, handle_apply;

/* uploads.c */
Handler handle_upload_send, handle_upload_files, handle_deliver;

/* git.c */
Handler handle_push, handle_sync;

/* room.c */
Handler handle_queue;

/* hosts.c */
Handler handle_host_list, handle_host_add, handle_host_remove;

/* images.c */
Handler handle_image_list, handle_image_import, handle_image_build, handle_image_remove;

/* keys.c, audit.c */
Handler handle_key_list, handle_key_set, handle_key_remove, handle_audit;

/* machine.c */
Handler handle_harnesses, handle_doctor, handle_gc, handle_engine_status, handle_engine_stop;
Handler handle_serve;

/* teams.c */
Handler handle_team_list, handle_team_add, handle_whoami, handle_user_list, handle_user_add;
Handler handle_user_link, handle_user_set_role, handle_user_remove;
Handler handle_token_create, handle_token_list, handle_token_revoke;
