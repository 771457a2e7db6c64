-- Fields that records gained. Null means unknown, as in every fact that was stored before.
ALTER TABLE hot.object_facts ADD COLUMN requirements VARCHAR;

ALTER TABLE history.object_facts ADD COLUMN requirements VARCHAR;
