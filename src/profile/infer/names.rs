//! What the names of tables and columns suggest.
//!
//! These are guesses, which say what is compared and can hold a row back. The first lists hold whole names.
//! The others hold single words, in the singular.

pub const TEXT: &str = "title subtitle summary content text body message narrative description detail";
pub const SCOPE: &str = "agent agent_id user user_id owner owner_id tenant tenant_id project project_id workspace \
    workspace_id lane lane_id namespace scope role type kind category event_type fragment_type entity_type";
pub const TIME: &str = "created_at createdAt timestamp ts time created";
pub const PROTECT: &str = "protected pinned";
pub const SOFT_DELETE: &str = "retired_at deleted_at is_deleted";

// Tables, by the last word of their name unless it says otherwise.
pub const FACT_TABLE: &str = "memory mem fact event note observation fragment knowledge insight lesson learning reflection \
    belief decision summary log alert warning error finding recollection episode preference takeaway store kb";
pub const TRANSCRIPT_TABLE: &str = "message msg turn prompt reply response utterance exchange interaction dialog dialogue step \
    write command call sms tweet dm visit trace span zmessage nachricht nachrichten mensaje mensagem mensagen messaggi \
    bericht berichten сообщения 消息 メッセージ";
/// Anywhere in the name.
pub const TRANSCRIPT_WORD: &str = "history audit transcript checkpoint changelog replay trajectory outbox inbox queue ledger \
    journal undo revision oplog";
/// Before `log` or `event`: what is logged was done, so each time counts.
pub const ACTIVITY_WORD: &str = "access change login activity transaction payment usage chat conversation session message \
    admin security action call sync analytic click tracking domain stream";
/// Before `log` or `event`: a program wrote it about itself. A `food_log` or `calendar_events` is about something else.
pub const CHATTER_WORD: &str = "agent ai bot app application system sys server service daemon worker runtime debug error \
    memory mem status raw my main tbl t";
pub const DERIVED_TABLE: &str = "chunk embedding vector vec index cache segment posting thumbnail";
pub const RECORD_TABLE: &str = "user account customer client contact person member employee student patient order line \
    product invoice payment transaction expense task todo comment post review ticket issue tag label session thread chat \
    conversation link edge relation relationship node entity setting config option migration version document doc file page \
    article email mail notification job reading measurement attachment template draft card question answer vote booking \
    appointment reminder feedback metadata meta agent tool project goal plan rule translation block section snippet bookmark \
    diary grade result";

// Columns, by the last word of their name once a suffix such as `_id` is taken off.
pub const ID_SUFFIX: &str = "id uuid guid uid key ref fk pk";
pub const MORE_TEXT: &str = "memory value text content body message msg fact note observation summary insight lesson \
    learning prompt query question answer command document comment statement knowledge description";
/// Text that is the point of its row, as a title or a description is not.
pub const PROSE: &str = "content text memory fact summary message body observation insight lesson narrative";
pub const CREATION: &str =
    "created creation inserted added logged recorded occurred started stored written timestamp ts";
pub const CONVERSATION: &str = "session sess thread conversation conv convo chat room channel dialog run";
pub const SPEAKER: &str = "role speaker sender author direction";
pub const ORDINAL: &str = "seq sequence position turn step idx index ordinal";
/// A column that makes a row somebody's business and not a note.
pub const TRADE: &str = "amount price total quantity qty balance fee email phone address sku currency";
pub const EXPIRY: &str = "expire expiry expiration expired ttl";
/// Tables of things that happened, by the last word of their name.
pub const EVENT_TABLE: &str = "event log alert warning error episode";
